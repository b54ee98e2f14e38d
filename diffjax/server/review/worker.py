"""The pipeline, run on one pair at a time in a process of its own.

So neither compiling nor a slow model holds the page up, and a replaced model frees its memory.
"""

import functools
import importlib.util
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TYPE_CHECKING, Any

from diffjax.detection.untrained import UntrainedDetector
from diffjax.errors import DiffjaxError, RunError
from diffjax.inference.untrained import UntrainedModel, described
from diffjax.pipeline import Pipeline, Request
from diffjax.server.review.descriptor import descriptor_of
from diffjax.server.review.worker_config import WorkerConfig

if TYPE_CHECKING:
    from diffjax.inference.captioner import Captioner

Suggestion = dict[str, Any]
"""`answer`, `doubts` and `descriptor`; or `error`."""


class Worker:
    """Its process starts at the first call. `prepare` runs there, before JAX is imported."""

    def __init__(self, config: WorkerConfig, prepare: Callable[[], None] | None = None):
        context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
        self._config, self._pool = config, ProcessPoolExecutor(1, context, _start, (prepare,))

    def __call__(self, before: str, after: str) -> Suggestion:
        """Raises RunError if no pair can be answered."""
        try:
            return self._pool.submit(_suggestion, self._config, before, after).result()
        except (RuntimeError, OSError):  # The pool is broken or shut down, or could not start.
            raise RunError("The model's process has ended, perhaps for lack of memory.") from None

    def close(self) -> None:
        """At once, which the pool offers only from Python 3.14, as `kill_workers`."""
        processes = self._pool._processes or {}
        self._pool.shutdown(wait=False)
        for process in list(processes.values()):
            process.kill()


def _start(prepare: Callable[[], None] | None) -> None:
    from tqdm import tqdm

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server ends this process.
    threading.Thread(target=_exit_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)
    if importlib.util.find_spec("libtpu"):  # A TPU belongs to one process, and training needs it.
        os.environ["JAX_PLATFORMS"] = "cpu"
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leave behind.
    if prepare:
        prepare()


def _exit_with_server() -> None:
    """A pool's process would wait forever for work from a server that was killed."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


@functools.cache
def _loaded(config: WorkerConfig) -> tuple[Pipeline, "Captioner | None"]:
    spec, align = config.reading()
    if not config.workdir:
        model = UntrainedDetector(spec.levels, config.weights)
        if config.endpoint:
            model = UntrainedModel(spec.levels, config.weights, endpoint=config.endpoint)
        return Pipeline(model, align, config.tile), None
    from diffjax.inference.loading import load  # and with it JAX

    captioner = load(config.workdir, trust_code=config.trust_code)
    return captioner.pipeline(align, config.tile), captioner


def _suggestion(config: WorkerConfig, before: str, after: str) -> Suggestion:
    try:
        pipeline, captioner = _loaded(config)
    except Exception as error:
        raise RunError(_cause(error)) from None
    try:
        (result,) = pipeline([(before, after)])
        unaligned = ["unaligned"] * (result.aligned is False)
        doubts = captioner.doubts(result) if captioner else unaligned
        result = described(pipeline, Request(before, after), result)
        box = result.regions[0].box if result.regions else None
        descriptor = descriptor_of(pipeline.model.spec.read_pair(before, after), box)
    except Exception as error:
        return {"error": _cause(error)}
    return {"answer": result.to_dict(), "doubts": doubts, "descriptor": descriptor}


def _cause(error: Exception) -> str:
    text = str(error) if isinstance(error, DiffjaxError) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace").decode()
