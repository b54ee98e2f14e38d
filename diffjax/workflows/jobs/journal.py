"""What a job remembers in a hidden file beside its output, so that it can go on after a kill."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from diffjax.errors import RunError
from diffjax.records import Box, Caption, Changes, Region, Result, Tile

_SECONDS_BETWEEN_COMMITS = 1.0


class Journal:
    """Results by key, and the bytes that were written."""

    def __init__(self, connection: sqlite3.Connection):
        self._connection, self._committed = connection, time.monotonic()
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        self.is_of_earlier_release = "done" in tables
        connection.execute("CREATE TABLE IF NOT EXISTS found (key BLOB PRIMARY KEY, finding TEXT)")
        connection.execute(
            "CREATE TABLE IF NOT EXISTS written (start INTEGER PRIMARY KEY, line BLOB)"
        )

    def get(self, key: bytes) -> Result | None:
        row = self._connection.execute("SELECT finding FROM found WHERE key = ?", [key]).fetchone()
        return row and _restored(json.loads(row[0]))

    def put(self, key: bytes, result: Result) -> None:
        row = key, json.dumps(asdict(result))
        self._connection.execute("INSERT OR REPLACE INTO found VALUES (?, ?)", row)
        is_paid_for = isinstance(result, Caption) and result.wording == "endpoint"
        if is_paid_for or time.monotonic() > self._committed + _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def written(self) -> Iterator[bytes]:
        return (
            line for (line,) in self._connection.execute("SELECT line FROM written ORDER BY start")
        )

    def note_lines(self, start: int, lines: Iterable[bytes]) -> None:
        """Before they are written, so that the file never holds what is not noted."""
        for line in lines:
            self._connection.execute("INSERT OR REPLACE INTO written VALUES (?, ?)", (start, line))
            start += len(line)
        self.commit()

    def forget_lines(self, start: int) -> None:
        self._connection.execute("DELETE FROM written WHERE start >= ?", [start])
        self._connection.execute("DROP TABLE IF EXISTS done")

    def commit(self) -> None:
        self._connection.commit()
        self._committed = time.monotonic()


def _restored(values: dict[str, Any]) -> Result:
    """Undoes `asdict`."""
    values = {name: _frozen(x) for name, x in values.items()}
    if regions := values["regions"]:
        values["regions"] = tuple(Region(**{k: _frozen(v) for k, v in x.items()}) for x in regions)
    if tiles := values["tiles"]:
        values["tiles"] = tuple(Tile(tuple(x["box"]), _restored(x["result"])) for x in tiles)
    return Caption(**values) if "text" in values else Changes(**values)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class TileMemory:
    journal: Journal
    key: bytes  # of the pair

    def get(self, box: Box) -> Result | None:
        return self.journal.get(self.key + repr(box).encode())

    def __setitem__(self, box: Box, result: Result) -> None:
        self.journal.put(self.key + repr(box).encode(), result)


@contextlib.contextmanager
def journal_of(output: Path) -> Iterator[Journal]:
    path = output.with_name(f".{output.name}.progress")
    try:
        with contextlib.closing(sqlite3.connect(path)) as connection:
            try:
                yield Journal(connection)
            finally:
                connection.commit()
    except sqlite3.Error as error:
        raise RunError(
            f"Cannot keep the job's progress in {path} ({error}). Free some disk space or, if "
            "that file is damaged, delete it; then run the same command again."
        ) from error
