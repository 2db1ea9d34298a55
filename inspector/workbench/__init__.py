"""The page on which a model is inspected, edited and run."""
