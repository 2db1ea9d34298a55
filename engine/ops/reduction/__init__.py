"""Operators that sum up, rank or accumulate the cells along axes."""
