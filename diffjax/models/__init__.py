"""Change captioning models, one a file, under one interface."""
