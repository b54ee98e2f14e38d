"""The benchmark, and `diffjax check`."""
