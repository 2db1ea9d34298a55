"""The model, its parameters and its edits."""
