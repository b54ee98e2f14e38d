"""The dense model: its config, which needs no JAX, and its network."""
