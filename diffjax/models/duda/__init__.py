"""The duda model: its config, which needs no JAX, and its network."""
