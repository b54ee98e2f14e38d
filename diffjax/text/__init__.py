"""Sentences as words: tokens, vocabulary, spelling, n-grams, and what says "no change"."""
