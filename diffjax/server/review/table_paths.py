"""The paths of images as a table in one folder names them."""

import functools
import hashlib
import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from diffjax.files.paths import tidy_path

_NOT_IN_A_CELL = re.compile("[\r\n\ud800-\udfff]")


class TablePaths:
    """It works on strings, and looks each folder up once: pathlib would double a large start."""

    def __init__(self, folder: Path):
        self._folder, self._real = folder.absolute(), folder.resolve()
        self._routes = functools.cache(self._find_routes)

    def written(self, image: str) -> str:
        folder, name = os.path.split(image)
        return self._routes(folder)[0] + name

    def can_name(self, image: str) -> bool:
        written = self.written(image)
        return tidy_path(written) == written and not _NOT_IN_A_CELL.search(written)

    def pair_id(self, images: Sequence[str]) -> str:
        """The same however the paths are spelt, and after the table has moved with its images."""
        places = [self._routes(folder)[1] + name for folder, name in map(os.path.split, images)]
        return hashlib.sha256(ascii(places).encode()).hexdigest()[:16]

    def _find_routes(self, folder: str) -> tuple[str, str]:
        """As the user sees it, and without links. Out of a linked folder, only the second holds."""
        real = Path(folder).resolve()
        if real.drive != self._real.drive:
            return (posixpath.join(real.as_posix(), ""),) * 2
        seen, direct = (
            os.path.relpath(folder or ".", self._folder),
            os.path.relpath(real, self._real),
        )
        seen = seen if (self._folder / seen).resolve() == real else direct
        return _as_prefix(seen), _as_prefix(direct)


def _as_prefix(route: str) -> str:
    return "" if route == "." else f"{Path(route).as_posix()}/"
