"""Function values, branches, loops and the lists that loops fill."""
