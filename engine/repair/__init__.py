"""Edits that mend a model."""
