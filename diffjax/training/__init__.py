"""The training machinery, which knows no model or data set by name."""
