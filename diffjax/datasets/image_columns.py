"""A row's two images: from a column each, or from one name that is looked up in two folders."""

import os
import posixpath
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from diffjax.datasets.fields import as_name
from diffjax.files.embedded import Embedded
from diffjax.files.paths import PathFinder, image_cells, tidy_path
from diffjax.files.problems import quoted
from diffjax.locations import cache_root

SIDES = ("before", "after")
_FOLDER_NAMES = (SIDES, ("A", "B"), ("t1", "t2"), ("pre", "post"), ("im1", "im2"))
_PARENTS = ("", "{split}/", "images/", "images/{split}/")
ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif")


def unpacked_images(cache_dir: Path | str | None = None) -> Path:
    """Where the images that tables hold become files."""
    return cache_root(cache_dir) / "images"


class ImageColumns:
    """`folders` are the user's, from the table's own folder; "{split}" stands for a row's split."""

    def __init__(self, root: Path, folders: tuple[str, str], unpack_to: Path | None = None) -> None:
        self._finder = PathFinder(root)
        self._folders = folders
        self._unpack_to = unpack_to or unpacked_images()
        self._usual_folders = cache(self._find_usual_folders)

    def has_folders(self, split: str = "") -> bool:
        return any(self._folders) or bool(self._usual_folders(split))

    def file(self, image: Path | Embedded) -> Path:
        return image if isinstance(image, Path) else image.unpacked(self._unpack_to)

    def locate(self, values: Mapping[str, Any]) -> tuple[str, Path | Embedded, Path | Embedded]:
        """The pair's default id, and its two images. Raises ValueError."""
        has_both = all(side in values for side in SIDES)
        cells = image_cells([values[side] for side in SIDES] if has_both else _one_name(values))
        split = str(values.get("split") or "").strip()
        folders = [tidy_path(f).replace("{split}", split) if f else "" for f in self._folders]
        if isinstance(cells, Embedded):
            raise ValueError(
                "the row has one image; name two with --columns=before:NAME,after:NAME"
            )
        if not isinstance(cells, list):
            name = _image_name(cells, "image")
            folders = folders if any(folders) else _only(self._usual_folders(split))
            return name, self._named(folders[0], name), self._named(folders[1], name)
        if len(cells) != 2:
            raise ValueError(f"the row has {len(cells)} images; give two, before and after")
        names = [_image_name(c, f"{side} image") for c, side in zip(cells, SIDES, strict=True)]
        before, after = (
            cell if isinstance(cell, Embedded) else self._finder.find(posixpath.join(folder, name))
            for cell, folder, name in zip(cells, folders, names, strict=True)
        )
        return "|".join(names), before, after

    def mask(self, cell: Any) -> Path | None:
        """A cell that holds no text, such as an outline in JSON, names no mask."""
        if isinstance(cell, Embedded):
            return self.file(cell)
        is_name = isinstance(cell, str) and cell.strip() and cell.isprintable()
        return self._finder.find(tidy_path(cell)) if is_name else None

    def _named(self, folder: str, name: str) -> Path:
        """A table of names often leaves their file ending out."""
        if posixpath.isabs(name):
            raise ValueError(f"{quoted(name)} is a whole path; give the name that both images bear")
        paths = (self._finder.find(posixpath.join(folder, name + x)) for x in ("", *ENDINGS))
        first = next(paths)
        found = [] if os.path.lexists(first) else list(filter(os.path.lexists, paths))
        if len(found) > 1:
            raise ValueError(f"several images are called {quoted(name)}; add the file ending")
        return found[0] if found else first

    def _find_usual_folders(self, split: str) -> list[list[str]]:
        parents = dict.fromkeys(p.format(split=split) for p in _PARENTS if split or "{" not in p)
        choices = (
            [parent + name for name in names] for parent in parents for names in _FOLDER_NAMES
        )
        return [two for two in choices if all(map(os.path.isdir, map(self._finder.find, two)))]


def _one_name(values: Mapping[str, Any]) -> Any:
    return values["image" if "image" in values else "id"]


def _only(folders: list[list[str]]) -> list[str]:
    if len(folders) != 1:
        raise ValueError(
            f"one image is named, and {'several pairs of' if folders else 'no'} folders such as "
            "before and after lie beside the table; give --before_folder and --after_folder, "
            "or name two columns with --columns=before:NAME,after:NAME"
        )
    return folders[0]


def _image_name(value: Any, what: str) -> str:
    name = as_name(value, what)
    if not isinstance(value, Embedded) and re.match(r"(https?|s3|gs|ftp)://", name, re.IGNORECASE):
        raise ValueError(f"{quoted(name)} is an address; download the image and give its path")
    return tidy_path(name)
