"""A table that diffjax writes must outlive the cache, into which images in tables are unpacked."""

import os
from functools import cache
from pathlib import Path

from diffjax import atomic
from diffjax.datasets.image_columns import unpacked_images


class KeptImages:
    """The folder `NAME.images` beside the table `NAME.csv`."""

    def __init__(self, table: Path):
        self._folder = table.absolute().with_suffix(".images")
        unpacked = unpacked_images().resolve()
        self._is_cache = cache(lambda folder: Path(os.path.realpath(folder)) == unpacked)

    def kept(self, image: str) -> str:
        """Its copy, if it is in the cache. There, a file's name is a digest of its content."""
        folder, name = os.path.split(image)
        if not self._is_cache(folder):
            return image
        copy = self._folder / name
        if not copy.exists() and Path(image).is_file():
            atomic.copy(Path(image), copy)
        return str(copy) if copy.exists() else image
