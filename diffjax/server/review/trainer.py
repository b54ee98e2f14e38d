"""`diffjax train` on the labelled pairs, in a process of its own."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from diffjax import atomic
from diffjax.errors import DataError, DiffjaxError
from diffjax.runs import RunFolder, names
from diffjax.server.review.scores import scores_of
from diffjax.server.review.worker import SHARED_GPU

_SECONDS_TO_SAVE = 20
_LOG_BYTES = 4_000


class Trainer:
    """Run 3 is the folder `3`, beside its table `3.csv`, its `3.flags` and its `3.log`."""

    def __init__(self, folder: Path, on_success: Callable[[RunFolder], None]):
        self.folder, self._on_success = folder, on_success
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._watcher: threading.Thread | None = None
        self._started, self._is_stopping, self._error = 0.0, False, ""

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def best(self) -> RunFolder | None:
        """The latest run that has finished. One that still runs writes its report last."""
        ended = self._runs()[: -1 if self.is_running else None]
        return next((run for run in reversed(ended) if run.has(names.RESULTS)), None)

    def start(self, table: str, flags: Sequence[str]) -> None:
        """Resumes a run that was stopped, if its pairs and flags are the same."""
        with self._lock:
            if self.is_running:
                raise DataError("A model is being trained already.")
            inputs = {".csv": table.encode(errors="replace"), ".flags": "\n".join(flags).encode()}
            run = self._run_for(inputs)
            for ending, content in inputs.items():
                atomic.write_bytes(run.with_suffix(ending), content)
            command = [sys.executable, "-m", "diffjax", "train", *flags]
            command += [f"--data={run.with_suffix('.csv')}", f"--workdir={run}"]
            with run.with_suffix(".log").open("wb") as log:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=SHARED_GPU | os.environ,
                    start_new_session=True,  # Ctrl-C reaches it once, through `stop`
                )
            self._started, self._is_stopping, self._error = time.monotonic(), False, ""
            self._watcher = threading.Thread(target=self._watch, args=(self._process, run))
            self._watcher.start()

    def stop(self) -> None:
        """Training saves its step first."""
        with self._lock:
            if self._process and not self._is_stopping:
                self._is_stopping = True
                self._process.terminate()
                timer = threading.Timer(_SECONDS_TO_SAVE, self._process.kill)
                timer.daemon = True
                timer.start()

    def close(self) -> None:
        self.stop()
        if self._watcher:
            self._watcher.join()

    def status(self) -> dict[str, Any]:
        """`state` is the latest run's; `scores` are those of the latest that has finished."""
        with self._lock:
            is_running, error, runs, best = self.is_running, self._error, self._runs(), self.best()
        status: dict[str, Any] = {"state": "none", "scores": None}
        with contextlib.suppress(DiffjaxError):  # A damaged run fails to load, which says why.
            status["scores"] = best and scores_of(best)
        if is_running:
            seconds = round(time.monotonic() - self._started)
            state = "stopping" if self._is_stopping else "running"
            return status | _progress(runs[-1]) | {"state": state, "seconds": seconds}
        if error:
            return status | {"state": "failed", "error": error}
        if runs:
            return status | {"state": "done" if runs[-1].has(names.RESULTS) else "stopped"}
        return status

    def _runs(self) -> list[RunFolder]:
        numbers = sorted(
            int(path.stem) for path in self.folder.glob("*.csv") if path.stem.isdecimal()
        )
        return [RunFolder(self.folder / str(number)) for number in numbers]

    def _run_for(self, inputs: dict[str, bytes]) -> Path:
        if not (runs := self._runs()):
            return self.folder / "1"
        last = runs[-1].path
        files = {last.with_suffix(ending): content for ending, content in inputs.items()}
        is_same = all(file.exists() and file.read_bytes() == own for file, own in files.items())
        can_resume = is_same and not self._error and not runs[-1].has(names.RESULTS)
        return last if can_resume or not last.exists() else self.folder / str(int(last.name) + 1)

    def _watch(self, process: subprocess.Popen[bytes], run: Path) -> None:
        status, error = process.wait(), ""
        try:
            if RunFolder(run).has(names.RESULTS):
                self._on_success(RunFolder(run))
            elif not self._is_stopping:
                error = _last_words(run.with_suffix(".log")) or f"It ended with status {status}."
        except (DiffjaxError, OSError) as failure:
            error = str(failure)
        finally:
            with self._lock:
                self._process, self._error = None, error


def _progress(run: RunFolder) -> dict[str, Any]:
    if not run.exists:
        return {"phase": "Reading the images"}
    settings, log = run.config()["settings"], run.log()
    if not log:
        return {"phase": "Preparing the model"}
    step, steps = log[-1]["step"], settings["max_steps"] or settings["steps"]
    if step >= steps:
        return {"phase": "Calibrating and scoring"}
    return {"phase": "Learning", "step": step, "steps": steps}


def _last_words(log: Path) -> str:
    """The command's own message, or else the end of its log."""
    text = "\n" + log.read_bytes().decode(errors="replace")
    _, found, message = text.rpartition("\nerror: ")
    return (message[:_LOG_BYTES] if found else text[-_LOG_BYTES:]).strip()
