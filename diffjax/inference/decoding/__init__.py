"""Greedy search, beam search, sampling and consensus, over any step function."""
