"""Writes a model as a .ms file."""
