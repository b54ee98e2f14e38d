"""Where a run's time goes."""

import contextlib
import os
import time
from typing import Any

from diffjax.errors import RunError
from diffjax.runs import RunFolder
from diffjax.runs.checkpoints import Checkpoints
from diffjax.threads import cores


def _now() -> tuple[float, float]:
    return time.monotonic(), sum(os.times()[:4])  # with finished children, such as Java


class Stopwatch:
    """For each phase, its seconds and the share of the cores' time that it used."""

    def __init__(self) -> None:
        self.phases: dict[str, dict[str, float]] = {}
        self._last = _now()
        self._started = self._last[0]

    def add_earlier(self, run: RunFolder) -> None:
        """What earlier processes spent on this run: all of it, or at least their training."""
        checkpoints, scored = Checkpoints(run.checkpoints), run.results().get("run", {})
        self._started -= scored.get("seconds", 0.0)
        with contextlib.suppress(RunError):  # Resuming deals with a damaged checkpoint.
            for latest in map(checkpoints.progress, checkpoints.steps()[-1:]):
                self._started -= max(0, latest.seconds - scored.get("train_seconds", 0))

    def times(self) -> dict[str, Any]:
        return {"seconds": round(time.monotonic() - self._started, 1), "phases": self.phases}

    def finished(self, phase: str) -> None:
        now = _now()
        seconds, busy = (new - old for new, old in zip(now, self._last, strict=True))
        use = min(1.0, busy / max(seconds, 0.01) / cores())
        self.phases[phase] = {"seconds": round(seconds, 1), "core_use": round(use, 2)}
        self._last = now
