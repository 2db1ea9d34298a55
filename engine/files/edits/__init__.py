"""Edits in the forms that leave the program: a JSON file, and the arguments of a command."""
