"""Opinions of all pairs, gathered in the background: first of those that the page is showing."""

import contextlib
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from diffjax.errors import DiffjaxError
from diffjax.server.review.adviser import Adviser, Brief, Opinion
from diffjax.server.review.sheet import Entry

_HEAD_START_SECONDS = 3  # of the first page, unless it asks sooner
_IDLE_SECONDS = 2
_DOUBTFUL_BELOW = 0.5


class Gist(NamedTuple):
    """What lists, filters and the order need of an opinion. The whole is on disk."""

    caption: str = ""
    changed: bool = False
    confidence: float | None = None
    doubts: tuple[str, ...] = ()
    looks: bytes = b""
    error: str = ""

    @property
    def is_doubtful(self) -> bool:
        is_unsure = self.confidence is not None and self.confidence < _DOUBTFUL_BELOW
        return is_unsure or bool(self.doubts)


class Opinions:
    """`pairs` gives all pairs. While `is_paused`, only those are judged that are asked for."""

    def __init__(
        self,
        file: Path,
        brief: Brief,
        adviser_of: Callable[[Brief], Adviser],
        pairs: Callable[[], list[Entry]],
        is_paused: Callable[[], bool],
    ):
        self._adviser_of, self._pairs, self._is_paused = adviser_of, pairs, is_paused
        self._database = _connect(file)
        self._news, self._is_closed = threading.Condition(), False
        self._wanted: Sequence[Entry] = ()
        self._adviser: Adviser | None = None
        self.use(brief)
        self._thread = threading.Thread(target=self._gather, daemon=True)
        self._thread.start()

    def use(self, brief: Brief) -> None:
        """Starts over with this model."""
        (spec, align), identity = brief.reading(), brief.identity()
        with self._news:
            earlier, self._adviser = self._adviser, self._adviser_of(brief)
            self.brief, self.spec, self.align, self.identity = brief, spec, align, identity
            self.gists: dict[str, Gist] = {}
            self.failure = ""  # why there are no opinions at all
            self._backlog: list[Entry] | None = None
            self._news.notify()
        if earlier:
            earlier.close()

    def ask(self, entries: Sequence[Entry]) -> dict[str, Opinion]:
        """Those that are known, at once. The others are next."""
        with self._news:
            known = {entry.id: opinion for entry in entries if (opinion := self._known(entry))}
            self._wanted = [entry for entry in entries if entry.id not in known]
            for entry in self._wanted:
                self.gists.pop(entry.id, None)  # of an image that has been replaced
            self._news.notify()
        return known

    def close(self) -> None:
        with self._news:
            self._is_closed = True
            self._news.notify()
        if self._adviser:
            self._adviser.close()
        self._thread.join()
        self._database.close()

    def _known(self, entry: Entry) -> Opinion | None:
        query = "SELECT opinion FROM opinions WHERE model = ? AND pair = ? AND stamp = ?"
        found = self._database.execute(query, (self.identity, entry.id, _stamp(entry))).fetchone()
        return found and json.loads(found[0])

    def _gather(self) -> None:
        with self._news:
            self._news.wait_for(lambda: self._wanted or self._is_closed, _HEAD_START_SECONDS)
        while not self._is_closed:
            with self._news:
                adviser, entry = self._adviser, self._next()
                if not (adviser and entry):
                    self._news.wait(0 if self._is_closed else _IDLE_SECONDS)
                    continue
            try:
                stamp, opinion = _stamp(entry), adviser(*entry.images)
                with self._news:
                    if adviser is self._adviser:
                        self._keep(entry, stamp, opinion)
            except (DiffjaxError, sqlite3.Error) as error:
                if adviser is self._adviser:
                    self.failure = str(error)

    def _next(self) -> Entry | None:
        if self._backlog is None:
            self._recall()
        if self.failure:
            return None
        if wanted := [entry for entry in self._wanted if entry.id not in self.gists]:
            return wanted[0]
        if self._is_paused():
            return None
        if not self._backlog:
            # Ids are hashes, so the pairs seen so far are always a fair sample.
            new = (entry for entry in self._pairs() if entry.id not in self.gists)
            self._backlog = sorted(new, key=lambda entry: entry.id)
        while self._backlog:
            if (entry := self._backlog.pop()).id not in self.gists:
                return entry
        return None

    def _recall(self) -> None:
        self._backlog = []
        with self._database:  # An error may have been the network's.
            self._database.execute("DELETE FROM opinions WHERE looks = x''")
        query = "SELECT pair, opinion, looks FROM opinions WHERE model = ?"
        for pair, opinion, looks in self._database.execute(query, (self.identity,)):
            self.gists[pair] = _gist(json.loads(opinion), looks)

    def _keep(self, entry: Entry, stamp: str, opinion: Opinion) -> None:
        looks = opinion.pop("looks", b"")
        with self._database:
            values = (self.identity, entry.id, stamp, json.dumps(opinion), looks)
            self._database.execute("REPLACE INTO opinions VALUES (?, ?, ?, ?, ?)", values)
        self.gists[entry.id] = _gist(opinion, looks)


def _connect(file: Path) -> sqlite3.Connection:
    """All in it can be computed again, so it need not survive a crash."""

    def connect() -> sqlite3.Connection:
        database = sqlite3.connect(file, check_same_thread=False)
        database.executescript(
            "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS opinions "
            "(model, pair, stamp, opinion, looks, PRIMARY KEY (model, pair));"
        )
        return database

    try:
        return connect()
    except sqlite3.DatabaseError:
        file.unlink()
        return connect()


def _stamp(entry: Entry) -> str:
    with contextlib.suppress(OSError, ValueError):  # Reading it will say what is wrong.
        return str([(facts.st_size, facts.st_mtime_ns) for facts in map(os.stat, entry.images)])
    return ""


def _gist(opinion: Opinion, looks: bytes) -> Gist:
    if "error" in opinion:
        return Gist(error=opinion["error"])
    answer = opinion["answer"]
    caption, confidence = answer.get("caption", ""), answer.get("confidence")
    return Gist(caption, answer["changed"], confidence, tuple(opinion["doubts"]), looks)
