"""Running and stepping."""
