"""What a run shows: where it departs from a reference, which values are in trouble, and what it costs."""
