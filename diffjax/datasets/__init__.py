"""Data sets, each with its reader, its config, its recipes and its published scores."""
