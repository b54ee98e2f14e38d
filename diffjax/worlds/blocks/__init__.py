"""Boards of marked cubes, like those of BLOCKS."""
