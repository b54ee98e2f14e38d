"""A model's opinion of a pair, or the untrained regions, from a process of its own.

So neither compiling nor a slow model holds the page up, and a replaced model frees its memory.
"""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from diffjax.errors import DiffjaxError, RunError
from diffjax.features.spec import FeatureSpec
from diffjax.images.tiling import checked_tile
from diffjax.runs import RunFolder
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings import Settings

Opinion = dict[str, Any]
"""`answer`, `doubts` and `looks`; or `error`."""

# Training and the adviser share a GPU, of which JAX would take most at once.
SHARED_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@dataclass(frozen=True)
class Brief:
    """What to advise with. Without a `workdir`, that is `diffjax.changes`."""

    workdir: Path | None = None
    name: str = ""
    trust_code: bool = False
    bands: str = ""
    value_range: str = ""
    align: bool | None = None
    tile: int = 0
    weights: str = ""

    def settings(self) -> Settings:
        if self.workdir:
            run = RunFolder(self.workdir)
            return stored_settings(run, trust_code=self.trust_code, needs_data=False)
        return Settings(bands=self.bands, value_range=self.value_range)

    def fits_levels(self) -> bool:
        """Whether the model reads images as any `bands` and `value_range` ask."""
        own = self.settings()
        return self.bands in ("", own.bands) and self.value_range in ("", own.value_range)

    def reading(self) -> tuple[FeatureSpec, bool]:
        """How images are read, and whether they are aligned."""
        settings = self.settings()
        align = settings.align if self.align is None else self.align
        settings.features.require_pictures(align or checked_tile(self.tile))
        return settings.features, align

    def identity(self) -> str:
        """Changes with anything that could change an opinion."""
        files = sorted(self.workdir.glob("[!.]*")) if self.workdir else []
        stamps = [(path.name, path.stat().st_mtime_ns) for path in files]
        return hashlib.sha256(
            ascii((self, stamps, metadata.version("diffjax"))).encode()
        ).hexdigest()


class Adviser:
    """It starts at the first question. `prepare` runs in the new process, before any JAX."""

    def __init__(self, brief: Brief, prepare: Callable[[], None] | None = None):
        self._brief, self._prepare = brief, prepare
        self._process: Any = None
        self._lock, self._is_closed = threading.Lock(), False

    def __call__(self, before: str, after: str) -> Opinion:
        """Raises RunError if no pair can be answered."""
        try:
            self._start()
            self._connection.send((before, after))
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise RunError("The model's process has ended, perhaps for lack of memory.") from None
        if isinstance(answer, str):
            raise RunError(answer)
        return answer

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.kill()
                self._process.join()

    def _start(self) -> None:
        with self._lock:
            if self._is_closed:
                raise EOFError
            if not self._process:
                context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
                self._connection, theirs = context.Pipe()
                arguments = (theirs, self._brief, self._prepare)
                self._process = context.Process(target=_advise, args=arguments, daemon=True)
                self._process.start()
                theirs.close()


def _advise(connection: Connection, brief: Brief, prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server ends this process.
    if hasattr(os, "nice"):
        os.nice(5)
    os.environ.update(SHARED_GPU | os.environ)
    opinion_of = None
    try:
        while True:
            images = connection.recv()
            try:
                opinion_of = opinion_of or _load(brief, prepare)
            except Exception as error:
                connection.send(_cause(error))
                continue
            try:
                opinion = opinion_of(*images)
            except Exception as error:
                opinion = {"error": _cause(error)}
            connection.send(opinion)
    except (EOFError, ConnectionError):  # The server was killed.
        return


def _load(brief: Brief, prepare: Callable[[], None] | None) -> Callable[[str, str], Opinion]:
    if prepare:
        prepare()
    from tqdm import tqdm

    from diffjax.server.review.judging import judge

    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leave behind.
    return judge(brief)


def _cause(error: Exception) -> str:
    text = str(error) if isinstance(error, DiffjaxError) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace").decode()
