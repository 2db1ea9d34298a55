"""Where a fixed model holds the sizes of its inputs, and what those places would hold at another size."""
