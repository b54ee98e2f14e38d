"""Writing files so that a reader, or a kill, never finds half of one."""

import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole.

    It has the permissions of `like`, or else of the file that it replaces. A symbolic link is
    replaced too, since a downloaded folder may hold any. Resolve a path that the user has named.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    like = like or path
    earlier = like.stat() if like.is_file() else None
    try:
        if earlier:
            partial.touch(0o600)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if earlier:
            _take_permissions(partial, earlier)
        partial.replace(path)
    except OSError as error:  # which names no file, or only the hidden one
        if error.errno and error.filename in (None, str(partial)):
            raise type(error)(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def _take_permissions(path: Path, earlier: os.stat_result) -> None:
    mode = stat.S_IMODE(earlier.st_mode)
    if path.stat().st_gid != earlier.st_gid:
        try:
            os.chown(path, -1, earlier.st_gid)
        except OSError:  # Another group gets no more than everybody has.
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):  # Some shared disks have no modes.
        path.chmod(mode)


def copy(source: Path, target: Path) -> None:
    with replacing(target, like=source) as partial:
        shutil.copyfile(source, partial)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")
