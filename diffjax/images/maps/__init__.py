"""Georeferenced images: their common ground, and results that a GIS opens."""
