"""Where a run's time goes."""

import os
import time

from diffjax.threads import cores


def _now() -> tuple[float, float]:
    return time.monotonic(), sum(os.times()[:4])  # with finished children, such as Java


class Stopwatch:
    """For each phase, its seconds and the share of the cores' time that it used."""

    def __init__(self) -> None:
        self.phases: dict[str, dict[str, float]] = {}
        self._last = _now()
        self.started = self._last[0]

    def finished(self, phase: str) -> None:
        now = _now()
        seconds, busy = (new - old for new, old in zip(now, self._last, strict=True))
        use = min(1.0, busy / max(seconds, 0.01) / cores())
        self.phases[phase] = {"seconds": round(seconds, 1), "core_use": round(use, 2)}
        self._last = now
