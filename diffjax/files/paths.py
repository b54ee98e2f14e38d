"""Paths as they are written in a table, possibly on another operating system."""

import os
import posixpath
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from diffjax.files.literals import parsed


def tidy_path(text: str) -> str:
    """One spelling for each path: forward slashes, no `./`, and no quotes from "Copy as path"."""
    return posixpath.normpath(text.strip().strip('"').replace("\\", "/"))


def image_cells(cell: Any) -> Any:
    """A name or a list of names, from lists, {"before", "after"} and {"path"}, also as text."""
    with suppress(ValueError):  # a file's name may look like a list
        cell = parsed(cell)
    if isinstance(cell, Mapping):
        if "path" in cell:
            return cell["path"]
        cell = [cell.get("before"), cell.get("after")]
    return list(map(image_cells, cell)) if isinstance(cell, list) else cell


class PathFinder:
    """Finds files from one folder. Windows and macOS ignore case, so tables made there may too."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._names = cache(_names)

    def find(self, text: str) -> Path:
        """The file that `text` names, or where it ought to be."""
        # These os.path functions answer where pathlib's raise: unknown users, overlong names.
        path = self._folder / os.path.expanduser(text)  # noqa: PTH111
        if os.path.lexists(path):
            return path
        match = Path(path.anchor)
        for part in path.parts[1:]:
            name = part if os.path.lexists(match / part) else self._names(match).get(_folded(part))
            if name is None:
                return path
            match /= name
        return match


def _names(folder: Path) -> dict[str, str | None]:
    """The entries by folded name; None where several fit, since a guess could be wrong."""
    names: dict[str, str | None] = {}
    with suppress(OSError):  # the file is then reported as missing
        for entry in folder.iterdir():
            folded = _folded(entry.name)
            names[folded] = None if folded in names else entry.name
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
