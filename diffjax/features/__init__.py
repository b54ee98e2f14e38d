"""The feature cache, and batches as a pure function of seed and step."""
