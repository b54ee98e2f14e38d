"""Suggestions for all pairs, gathered in the background: first for those on the page."""

import contextlib
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from diffjax.errors import DiffjaxError
from diffjax.server.review.opinions import Opinions
from diffjax.server.review.sheet import Entry
from diffjax.server.review.worker import Suggestion, Worker
from diffjax.server.review.worker_config import WorkerConfig

_HEAD_START_SECONDS = 3  # of the first page, unless it asks sooner
_IDLE_SECONDS = 2
_DOUBTFUL_BELOW = 0.5


class Summary(NamedTuple):
    """What lists, filters and the order need of a suggestion. The whole is on disk."""

    caption: str = ""
    changed: bool = False
    confidence: float | None = None
    doubts: tuple[str, ...] = ()
    descriptor: bytes = b""
    error: str = ""

    @property
    def is_doubtful(self) -> bool:
        is_unsure = self.confidence is not None and self.confidence < _DOUBTFUL_BELOW
        return is_unsure or bool(self.doubts)


class Suggestions:
    """`pairs` gives all pairs. While `is_paused`, the worker gets only those that are asked for."""

    def __init__(
        self,
        file: Path,
        config: WorkerConfig,
        worker_of: Callable[[WorkerConfig], Worker],
        pairs: Callable[[], list[Entry]],
        is_paused: Callable[[], bool],
    ):
        self._worker_of, self._pairs, self._is_paused = worker_of, pairs, is_paused
        self._database = Opinions(file)
        self._news, self._is_closed = threading.Condition(), False
        self._wanted: Sequence[Entry] = ()
        self._worker: Worker | None = None
        self.use(config)
        self._thread = threading.Thread(target=self._gather, daemon=True)
        self._thread.start()

    def use(self, config: WorkerConfig) -> None:
        """Starts over with this model."""
        (spec, align), identity = config.reading(), config.identity()
        with self._news:
            earlier, self._worker = self._worker, self._worker_of(config)
            self.config, self.spec, self.align, self.identity = config, spec, align, identity
            self.summaries: dict[str, Summary] = {}
            self.failure = ""  # why there are no suggestions at all
            self._backlog: list[Entry] | None = None
            self._news.notify()
        if earlier:
            earlier.close()

    def ask(self, entries: Sequence[Entry]) -> dict[str, Suggestion]:
        """Those that are known, at once. The others are next."""
        with self._news:
            known = {
                entry.id: suggestion for entry in entries if (suggestion := self._known(entry))
            }
            self._wanted = [entry for entry in entries if entry.id not in known]
            for entry in self._wanted:
                self.summaries.pop(entry.id, None)  # of an image that has been replaced
            self._news.notify()
        return known

    def close(self) -> None:
        with self._news:
            self._is_closed = True
            self._news.notify()
        if self._worker:
            self._worker.close()
        self._thread.join()
        self._database.close()

    def _known(self, entry: Entry) -> Suggestion | None:
        query = "SELECT suggestion FROM suggestions WHERE model = ? AND pair = ? AND stamp = ?"
        found = self._database.run(query, self.identity, entry.id, stamp_of(entry.images))
        return _parsed(found[0][0]) if found else None

    def _gather(self) -> None:
        with self._news:
            self._news.wait_for(lambda: self._wanted or self._is_closed, _HEAD_START_SECONDS)
        while not self._is_closed:
            with self._news:
                worker, entry = self._worker, self._next()
                if not (worker and entry):
                    self._news.wait(0 if self._is_closed else _IDLE_SECONDS)
                    continue
            try:
                stamp, suggestion = stamp_of(entry.images), worker(*entry.images)
                with self._news:
                    if worker is self._worker:
                        self._keep(entry, stamp, suggestion)
            except (DiffjaxError, sqlite3.Error) as error:
                if worker is self._worker:
                    self.failure = str(error)

    def _next(self) -> Entry | None:
        if self._backlog is None:
            self._recall()
        if self.failure:
            return None
        if wanted := [entry for entry in self._wanted if entry.id not in self.summaries]:
            return wanted[0]
        if self._is_paused():
            return None
        if not self._backlog:
            # Ids are hashes, so the pairs seen so far are always a fair sample.
            new = (entry for entry in self._pairs() if entry.id not in self.summaries)
            self._backlog = sorted(new, key=lambda entry: entry.id)
        while self._backlog:
            if (entry := self._backlog.pop()).id not in self.summaries:
                return entry
        return None

    def _recall(self) -> None:
        self._backlog = []
        # An error may have been the network's.
        self._database.run("DELETE FROM suggestions WHERE descriptor = x''")
        query = "SELECT pair, suggestion, descriptor FROM suggestions WHERE model = ?"
        for pair, text, descriptor in self._database.run(query, self.identity):
            if suggestion := _parsed(text):
                self.summaries[pair] = _summary(suggestion, descriptor)

    def _keep(self, entry: Entry, stamp: str, suggestion: Suggestion) -> None:
        descriptor = suggestion.pop("descriptor", b"")
        values = self.identity, entry.id, stamp, json.dumps(suggestion), descriptor
        self._database.run("REPLACE INTO suggestions VALUES (?, ?, ?, ?, ?)", *values)
        self.summaries[entry.id] = _summary(suggestion, descriptor)


def stamp_of(images: Sequence[str]) -> str:
    """A copy can keep a file's size and date, but not the time at which it was put there."""
    with contextlib.suppress(OSError, ValueError):  # Reading it will say what is wrong.
        return str([(x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in map(os.stat, images)])
    return ""


def _parsed(text: str) -> Suggestion | None:
    with contextlib.suppress(ValueError):  # SQLite does not notice damage inside a value.
        return json.loads(text)
    return None


def _summary(suggestion: Suggestion, descriptor: bytes) -> Summary:
    if "error" in suggestion:
        return Summary(error=suggestion["error"])
    answer = suggestion["answer"]
    caption, confidence = answer.get("caption", ""), answer.get("confidence")
    return Summary(caption, answer["changed"], confidence, tuple(suggestion["doubts"]), descriptor)
