"""The lstm_attention model: its config, which needs no JAX, and its network."""
