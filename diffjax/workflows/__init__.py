"""The commands as functions, one a file."""
