"""The import path that the shapes world had in earlier releases."""
