"""Explains a shape error, as data: its cause, its arithmetic, and the edits after which the shapes pass."""
