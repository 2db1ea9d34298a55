"""Users' files and typed text, in and out. Whatever is wrong with one is a UsageError."""
