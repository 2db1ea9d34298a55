"""Measures Sporescope beside the real runtime and its peers. docs/performance.md has the method and the figures."""
