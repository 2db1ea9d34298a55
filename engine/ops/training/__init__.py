"""Losses, gradients and optimisers: what a training graph has beyond the forward pass."""
