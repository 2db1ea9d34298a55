"""Sizes as formulas of a model's dynamic axes, and the conditions under which it runs."""
