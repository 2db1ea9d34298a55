"""Nodes, tensors and what is known of them."""
