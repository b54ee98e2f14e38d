"""Text, JSON and tables, read as people really save them."""
