"""Moves a model to another size, as a fresh export at that size would be."""
