"""The diff model: its config, which needs no JAX, and its network."""
