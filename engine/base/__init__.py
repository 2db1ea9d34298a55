"""Errors, limits, the memory budget and safe writing."""
