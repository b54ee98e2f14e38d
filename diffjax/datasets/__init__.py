"""One reader a data set, each returning a Dataset."""
