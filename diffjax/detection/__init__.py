"""Whether and where a pair changed, and whether it is like the training pairs; without words."""
