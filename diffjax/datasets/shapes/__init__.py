"""Shaded solids under a moving camera, a stand-in for CLEVR."""
