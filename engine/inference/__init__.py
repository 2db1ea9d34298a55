"""The check: populates every node and infers its shapes."""
