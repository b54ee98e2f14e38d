"""After DDLA: the config, which needs no JAX, and the network."""
