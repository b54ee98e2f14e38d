"""The two files of a captioning job, which a kill at any moment leaves fit to go on with."""

import contextlib
import itertools
import json
import logging
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from diffjax.errors import RunError

logger = logging.getLogger(__name__)


class Journal:
    """Results by key, on disk. It also keeps a second job from the same output."""

    def __init__(self, connection: sqlite3.Connection):
        self._connection = connection

    def get(self, key: bytes) -> dict[str, Any] | None:
        found = self._connection.execute("SELECT result FROM done WHERE key = ?", [key]).fetchone()
        return found and json.loads(found[0])

    def put(self, results: Mapping[bytes, dict[str, Any]]) -> None:
        with self._connection:
            rows = ((key, json.dumps(result)) for key, result in results.items())
            self._connection.executemany("INSERT OR REPLACE INTO done VALUES (?, ?)", rows)


@contextlib.contextmanager
def journal_of(output: Path) -> Iterator[Journal]:
    path = output.with_name(f".{output.name}.progress")
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS done (key BLOB PRIMARY KEY, result TEXT); COMMIT;"
            )
            yield Journal(connection)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise RunError(f"Another job is writing {output}. Wait for it.") from None
        raise RunError(
            f"Cannot keep the job's progress in {path} ({error}). Free some disk space or, if "
            "that file is damaged, delete it; then run the same command again."
        ) from error


class Output:
    """Writes over an earlier attempt. What differs from that is saved before it is replaced."""

    def __init__(self, path: Path, file: BinaryIO):
        self._path, self._file = path, file
        self._is_caught_up = False
        file.seek(0)

    def write(self, content: bytes) -> None:
        if not self._is_caught_up:
            start = self._file.tell()
            earlier = self._file.read(len(content))
            if earlier == content:
                return
            self._cut(start, is_loss=not content.startswith(earlier))
        self._file.write(content)
        self._file.flush()

    def finish(self) -> None:
        end = self._file.tell()
        self._cut(end, is_loss=bool(self._file.read(1)))

    def _cut(self, end: int, is_loss: bool) -> None:
        if is_loss:
            names = (
                self._path.with_stem(f"{self._path.stem}.earlier-{n}") for n in itertools.count(1)
            )
            copy = shutil.copy(self._path, next(name for name in names if not name.exists()))
            logger.warning("%s held other results, which are now in %s.", self._path, copy)
        self._file.seek(end)
        self._file.truncate()
        self._is_caught_up = True
