"""An image file, whether it is given as a path, as bytes or already open."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from diffjax.images.problems import MISSING, Unusable, explained

File = io.BufferedReader | io.BytesIO

_NO_FILE = (
    "is not a file; name an image. If it is a scene with one file a band, stack those with "
    "`gdal_merge -separate -o OUT.tif RED.tif GREEN.tif BLUE.tif`"
)


def is_file(image: object) -> bool:
    """Whether it is a file's path, its bytes, or an open file."""
    kinds = str | os.PathLike | bytes | bytearray | memoryview
    return isinstance(image, kinds) or hasattr(image, "read")


def name_of(image: Any) -> str:
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    return str(getattr(image, "name", "the image's bytes"))


def in_memory(file: Any) -> io.BytesIO:
    """An open file's content, which can be read again as a stream's cannot."""
    with explained(name_of(file)):
        if isinstance(file, io.TextIOBase):
            raise Unusable("is open as text; open it with the mode 'rb'")
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)  # a buffer that was just written, or read before, stands at its end
        content = io.BytesIO(file.read())
    content.name = name_of(file)
    return content


@contextmanager
def opened(image: Any) -> Iterator[File]:
    """Any failure while it is open becomes an `ImageError` that names it."""
    with explained(name_of(image)):
        if not isinstance(image, str | os.PathLike):
            yield in_memory(image) if hasattr(image, "read") else io.BytesIO(image)
            return
        # Path.expanduser raises for a name such as "~old.png".
        found = Path(os.path.expanduser(image))  # noqa: PTH111
        if not found.is_file():
            raise Unusable(_NO_FILE if found.exists() else MISSING)
        with found.open("rb") as file:
            yield file


def head_of(file: File) -> bytes:
    """The first bytes, which tell its format."""
    file.seek(0)
    head = file.read(64)
    file.seek(0)
    return head
