"""Captions in the files that people and other systems write."""
