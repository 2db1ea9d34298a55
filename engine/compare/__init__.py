"""Compares a run with a reference: measures, judges, and looks for the cause."""
