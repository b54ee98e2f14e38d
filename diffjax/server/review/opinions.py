"""Suggestions on disk. All can be computed again, so a damaged file is simply begun anew."""

import sqlite3
from pathlib import Path
from typing import Any


class Opinions:
    """The table gets a new name when the answers gain a field, so that older ones go unread."""

    def __init__(self, file: Path):
        self._file = file
        self._database: sqlite3.Connection | None = None

    def run(self, query: str, *values: Any) -> list[Any]:
        try:
            return self._run(query, values)
        except sqlite3.DatabaseError:
            self.close()
            self._file.unlink(missing_ok=True)
            return self._run(query, values)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _run(self, query: str, values: tuple[Any, ...]) -> list[Any]:
        if not self._database:
            self._database = sqlite3.connect(self._file, check_same_thread=False)
            self._database.executescript(
                "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS suggestions "
                "(model, pair, stamp, suggestion, descriptor, PRIMARY KEY (model, pair));"
            )
        with self._database:
            return self._database.execute(query, values).fetchall()
