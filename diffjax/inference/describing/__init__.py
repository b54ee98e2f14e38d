"""Words for the changes that were found, without a trained decoder."""
