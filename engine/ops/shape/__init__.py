"""Operators that keep the cells in order and change, or report, only the shape."""
