"""Explains an error or a log: its cause and its arithmetic."""
