"""Operators that read or write the cells that another tensor names."""
