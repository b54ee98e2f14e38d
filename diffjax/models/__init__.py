"""Change captioning models, each with its config, under one interface."""
