"""Rewrites a graph into an equivalent that a build of the runtime computes rightly."""
