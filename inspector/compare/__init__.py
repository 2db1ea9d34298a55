"""The page that holds a run against a reference."""
