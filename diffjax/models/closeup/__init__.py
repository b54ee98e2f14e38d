"""The closeup model: its config, which needs no JAX, its proposals and its network."""
