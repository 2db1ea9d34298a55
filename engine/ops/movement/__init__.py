"""Operators that copy cells to other places."""
