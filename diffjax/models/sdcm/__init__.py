"""After SDCM and FCC: the config, which needs no JAX, and the network."""
