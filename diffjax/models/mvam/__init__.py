"""After M-VAM: the config, which needs no JAX, and the network."""
