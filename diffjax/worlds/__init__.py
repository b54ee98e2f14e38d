"""Built-in scenes: seeded, made on demand and always labelled as generated."""
