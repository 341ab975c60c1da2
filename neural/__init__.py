"""Networks, kernels, training, clustering and network files."""
