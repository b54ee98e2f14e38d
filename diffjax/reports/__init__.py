"""Heat maps, curves, tables and the HTML report."""
