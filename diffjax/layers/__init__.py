"""Flax NNX building blocks."""
