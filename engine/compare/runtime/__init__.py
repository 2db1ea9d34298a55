"""The real MindSpore Lite runtime as the reference, in processes of its own."""
