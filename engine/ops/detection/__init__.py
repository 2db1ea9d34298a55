"""Operators that propose, filter and cut out boxes."""
