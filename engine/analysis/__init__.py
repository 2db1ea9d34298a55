"""Costs, statistics and trouble in the values of a run."""
