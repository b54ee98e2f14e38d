"""Change captioning in JAX."""
