"""`diffjax train` on the labelled pairs, in a process of its own."""

import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from diffjax import atomic
from diffjax.errors import DataError, DiffjaxError
from diffjax.runs import RunFolder, names
from diffjax.runs.folder import saved_steps
from diffjax.server.review import tethered

Inputs = dict[str, bytes]
"""The content of a run's table and flags, by their files' endings."""

_LOG_BYTES = 4_000
_SECONDS_BETWEEN_LOOKS = 0.5


class Trainer:
    """Run 3 is the folder `3`, beside its table `3.csv`, its `3.flags` and its `3.log`.

    How a run ended is read from those, so that it is the same after a restart.
    """

    def __init__(self, folder: Path, on_success: Callable[[RunFolder], None]):
        self.folder, self._on_success = folder, on_success
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._watcher: threading.Thread | None = None
        self._started, self._is_stopping, self.is_running = 0.0, False, False

    def best(self) -> RunFolder | None:
        """The latest run that has finished. One that still runs writes its report last."""
        ended = self._runs()[: -1 if self.is_running else None]
        return next((run for run in reversed(ended) if run.has(names.RESULTS)), None)

    def follow_other_process(self) -> None:
        """Such as that of a server which has just been killed."""
        with self._lock:
            if not self.is_running and (runs := self._runs()) and runs[-1].is_in_use():
                self._begin(None, runs[-1])

    def resumes(self, inputs: Inputs) -> bool:
        """Whether the latest run was stopped, and had these pairs and flags."""
        if not (runs := self._runs()) or runs[-1].has(names.RESULTS) or _failure(runs[-1]):
            return False
        files = {runs[-1].path.with_suffix(ending): own for ending, own in inputs.items()}
        return all(file.exists() and file.read_bytes() == own for file, own in files.items())

    def start(self, inputs: Inputs) -> None:
        with self._lock:
            self.follow_other_process()
            if self.is_running:
                raise DataError("A model is being trained already.")
            resumes, runs = self.resumes(inputs), self._runs()
            run = runs[-1].path if runs else self.folder / "1"
            if run.exists() and not resumes:
                run = self.folder / str(int(run.name) + 1)
            for ending, content in inputs.items():
                atomic.write_bytes(run.with_suffix(ending), content)
            command = [sys.executable, "-m", tethered.__name__, "train"]
            command += filter(None, inputs[".flags"].decode().split("\n"))
            command += [f"--data={run.with_suffix('.csv')}", f"--workdir={run}"]
            with run.with_suffix(".log").open("ab" if resumes else "wb") as log:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C reaches it once, through `stop`
                )
            self._begin(process, RunFolder(run))

    def stop(self) -> None:
        """Training saves its step first."""
        with self._lock:
            if self._process and self._process.stdin:
                self._is_stopping = True
                self._process.stdin.close()

    def close(self) -> None:
        self._closed.set()
        self.stop()
        if self._watcher:
            self._watcher.join()

    def status(self) -> dict[str, Any]:
        """Of the latest run."""
        with self._lock:
            if not (runs := self._runs()):
                return {"state": "none"}
            if self.is_running:
                return _progress(runs[-1], self._started) | {
                    "state": "stopping" if self._is_stopping else "running",
                    "seconds": round(time.time() - self._started),
                    "can_stop": self._process is not None,
                }
            if runs[-1].has(names.RESULTS):
                return {"state": "done"}
            error = _failure(runs[-1])
            return {"state": "failed", "error": error} if error else {"state": "stopped"}

    def _runs(self) -> list[RunFolder]:
        numbers = sorted(
            int(path.stem) for path in self.folder.glob("*.csv") if path.stem.isdecimal()
        )
        return [RunFolder(self.folder / str(number)) for number in numbers]

    def _begin(self, process: subprocess.Popen[bytes] | None, run: RunFolder) -> None:
        self._process, self._started = process, time.time()
        self._is_stopping, self.is_running = False, True
        self._watcher = threading.Thread(target=self._watch, args=(process, run))
        self._watcher.start()

    def _watch(self, process: subprocess.Popen[bytes] | None, run: RunFolder) -> None:
        try:
            status = process.wait() if process else None
            while not process and run.is_in_use():
                if self._closed.wait(_SECONDS_BETWEEN_LOOKS):
                    return
            if run.has(names.RESULTS):
                self._on_success(run)
            elif status is not None and not (self._is_stopping or _failure(run)):
                _note_failure(run, status)
        finally:
            with self._lock:
                self.stop()
                self._process, self.is_running = None, False


def _progress(run: RunFolder, started: float) -> dict[str, Any]:
    with contextlib.suppress(DiffjaxError):
        settings, log, saved = run.config()["settings"], run.log(), saved_steps(run.checkpoints)
        steps = settings["max_steps"] or settings["steps"]
        # The log of an earlier attempt may run ahead of what that has saved.
        is_live = log and (run.path / names.LOG).stat().st_mtime > started
        if not (step := max([0, *saved, *([log[-1]["step"]] if is_live else [])])):
            return {"phase": "Preparing the model"}
        if step >= steps:
            return {"phase": "Calibrating and scoring"}
        return {"phase": "Learning" if is_live else "Going on", "step": step, "steps": steps}
    return {"phase": "Reading the images"}


def _log_of(run: RunFolder) -> str:
    log = run.path.with_suffix(".log")
    return log.read_text(errors="replace") if log.exists() else ""


def _failure(run: RunFolder) -> str:
    """The message with which the command gave up, if it did."""
    _, found, message = f"\n{_log_of(run)}".rpartition("\nerror: ")
    return message[:_LOG_BYTES].strip() if found else ""


def _note_failure(run: RunFolder, status: int) -> None:
    """Of a process that left no message."""
    cause = (
        "It was killed, perhaps for lack of memory." if status < 0 else _log_of(run)[-_LOG_BYTES:]
    )
    with run.path.with_suffix(".log").open("a", errors="replace") as log:
        log.write(f"\nerror: {cause.strip() or f'It ended with status {status}.'}\n")
