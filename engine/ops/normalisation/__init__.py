"""Operators that rescale cells by statistics of the group that they belong to."""
