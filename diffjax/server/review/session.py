"""One review: its table, the suggestions for its pairs, and its training."""

import contextlib
import functools
import hashlib
import itertools
import secrets
import stat
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from diffjax.errors import DataError, DiffjaxError
from diffjax.options import values_of
from diffjax.runs import RunFolder
from diffjax.server.review.scores import readiness
from diffjax.server.review.sheet import Entry, Sheet
from diffjax.server.review.store import Store
from diffjax.server.review.suggestions import Suggestions, Summary, stamp_of
from diffjax.server.review.trainer import Inputs, Trainer
from diffjax.server.review.worker import Worker
from diffjax.server.review.worker_config import WorkerConfig

_SURVEYED_PAIRS, _SECONDS_BEFORE_SURVEY = 200, 1.5  # The first page comes first.


class Session:
    """Without a `workdir` in the config, the latest model that was trained here is used."""

    def __init__(
        self,
        store: Store,
        config: WorkerConfig,
        worker_of: Callable[[WorkerConfig], Worker] = Worker,
        train_flags: Sequence[str] = (),
    ):
        self.store, self._config, self._train_flags = store, config, train_flags
        _close_to_others(store.folder)
        self.project = _digest(store.output.resolve())
        # A link cannot send the token, so the report's address is a secret of its own.
        self.report_path = f"report/{secrets.token_urlsafe(24)}"
        self.trainer = Trainer(store.folder / "runs", self._take_up)
        self._inputs = functools.lru_cache(1)(self._training_inputs)
        if not config.workdir and (run := self.trainer.best()):
            try:
                trained = self._config_of(run)
                config = trained if trained.fits_levels() else config
            except DiffjaxError as error:
                store.notes.append(f"The latest model cannot be used. {error}")
        file = store.folder / "opinions.sqlite"
        self.suggestions = Suggestions(
            file, config, worker_of, self._pairs, lambda: self.trainer.is_running
        )
        self._survey = threading.Timer(_SECONDS_BEFORE_SURVEY, self._warn_of_levels)

    @contextlib.contextmanager
    def running(self) -> Iterator["Session"]:
        self._survey.start()
        self.trainer.follow_other_process()
        try:
            yield self
        finally:
            self._survey.cancel()
            self.trainer.close()
            self.suggestions.close()

    def state(self) -> dict[str, Any]:
        store, suggestions = self.store, self.suggestions
        with store.current() as sheet:
            labels = [entry.label for entry in sheet.entries.values()]
            examined = sum(map(suggestions.summaries.__contains__, sheet.entries))
        counts = Counter(label.status for label in labels)
        return {
            "project": self.project,
            "report": self.report_path,
            "table": store.output.name,
            "revision": store.revision,
            "problem": store.problem,
            "notes": store.notes,
            "counts": {status: counts[status] for status in ("todo", "labelled", "skipped")},
            "model": {
                "name": suggestions.config.name,
                "identity": suggestions.identity,
                "failure": suggestions.failure,
                "examined": examined,
            },
            "training": self._training() | readiness([x for x in labels if x.captions]),
        }

    def described(self, sheet: Sheet, entry: Entry) -> dict[str, Any]:
        summary = self.suggestions.summaries.get(entry.id, Summary())
        return {
            "id": entry.id,
            "version": self.version_of(entry.images),
            "name": sheet.name_of(entry),
            "status": entry.label.status,
            "label": asdict(entry.label),
            "cells": list(sheet.own_cells(entry).items()),
            "offered": sheet.offered(entry),
            "suggestion": summary.caption,
            "is_doubtful": summary.is_doubtful,
        }

    def version_of(self, images: Sequence[str]) -> str:
        """It changes when an image is replaced, or is shown with other bands or levels."""
        return _digest(self.project, stamp_of(images), self.suggestions.spec.levels)

    def train(self) -> None:
        with self.store.current() as sheet:
            labels = [entry.label for entry in sheet.entries.values() if entry.label.captions]
            if obstacle := self.store.problem or readiness(labels)["obstacle"]:
                raise DataError(obstacle)
            inputs = self._inputs(self.store.revision)
        self.trainer.start(inputs)

    def _training_inputs(self, _revision: int) -> Inputs:
        with self.store.current() as sheet:
            table = sheet.labelled_text(self.trainer.folder)
        seen = values_of(self.suggestions.spec.levels) | {"align": self._config.align}
        flags = [f"--{name}={value}" for name, value in seen.items() if value not in ("", None)]
        text = "\n".join(["--nometeor", *flags, *self._train_flags])
        return {".csv": table.encode(errors="replace"), ".flags": text.encode()}

    def _training(self) -> dict[str, Any]:
        status, best = self.trainer.status(), self.trainer.best()
        is_stopped = status["state"] == "stopped"
        resumes = is_stopped and self.trainer.resumes(self._inputs(self.store.revision))
        return status | {"resumes": resumes, "model": best and best.path.name}

    def _config_of(self, run: RunFolder) -> WorkerConfig:
        return replace(self._config, workdir=run.path, name=f"Model {run.path.name}")

    def _take_up(self, run: RunFolder) -> None:
        try:
            self.suggestions.use(self._config_of(run))
        except DiffjaxError as error:
            self.store.notes.append(f"The latest model cannot be used. {error}")

    def _pairs(self) -> list[Entry]:
        with self.store.current() as sheet:
            return list(sheet.entries.values())

    def _warn_of_levels(self) -> None:
        """Such as of 12-bit images that come out black."""
        pairs = itertools.islice(self._pairs(), _SURVEYED_PAIRS)
        images = [Path(image) for entry in pairs for image in entry.images]
        self.store.notes += self.suggestions.spec.warnings(images)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _close_to_others(folder: Path) -> None:
    """It holds captions, and images in reports. One that only a group may open is meant so."""
    if (mode := folder.stat().st_mode) & stat.S_IRWXO:
        with contextlib.suppress(OSError):  # Some shared disks have no modes.
            folder.chmod(mode & ~(stat.S_IRWXG | stat.S_IRWXO))
