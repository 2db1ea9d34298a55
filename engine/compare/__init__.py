"""Compares a run with a reference, and gives a verdict."""
