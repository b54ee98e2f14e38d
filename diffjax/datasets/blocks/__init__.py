"""BLOCKS: its reader, its drawn boards and generated world, its augmentation and its metrics."""
