"""Rules and kernels that several operators share."""
