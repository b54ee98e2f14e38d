"""One runnable module a data set, plus the benchmark and the results tables."""
