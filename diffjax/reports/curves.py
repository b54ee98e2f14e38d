"""The points and axes of training curves, which templates/curves.html draws."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_MOST_POINTS = 300
_TITLES = {"loss": "Training loss", "val_loss": "Validation loss", "val_cider": "Validation CIDEr"}

Log = Sequence[Mapping[str, Any]]


class Chart:
    EDGES = 48, 360, 10, 172  # left, right, top and bottom, in the drawing's units

    def __init__(self, title: str, lines: Sequence[np.ndarray]):
        self.title, self.lines = title, lines
        steps, values = np.concatenate(lines).T
        self.step_ticks = _ticks(0, max(steps.max(), 5))
        self.value_ticks = _ticks(values.min(), values.max())

    def x(self, step: float) -> float:
        left, right, _, _ = self.EDGES
        return round(float(np.interp(step, self.step_ticks[[0, -1]], (left, right))), 1)

    def y(self, value: float) -> float:
        _, _, top, bottom = self.EDGES
        return round(float(np.interp(value, self.value_ticks[[0, -1]], (bottom, top))), 1)


def charts_of(logs: Sequence[Log]) -> list[Chart]:
    """A chart for each logged quantity, with a line for each log."""
    keys = dict.fromkeys([*_TITLES, *(key for log in logs for row in log for key in row)])
    charts = []
    for key in (key for key in keys if key != "step"):
        lines = [_points(log, key) for log in logs]
        if any(map(len, lines)):
            charts.append(Chart(_TITLES.get(key, key.replace("_", " ")), lines))
    return charts


def _points(log: Log, key: str) -> np.ndarray:
    """[points, (step, value)]; neighbours are averaged where there are too many to draw."""
    rows = [(row["step"], row[key]) for row in log if isinstance(row.get(key), int | float)]
    points = np.array(rows, float).reshape(-1, 2)
    points = points[np.isfinite(points[:, 1])]
    if len(points) <= _MOST_POINTS:
        return points
    return np.array([part.mean(axis=0) for part in np.array_split(points, _MOST_POINTS)])


def _ticks(low: float, high: float) -> np.ndarray:
    """A few round values, the first and last of which enclose the range."""
    if high - low <= 1e-4 * abs(high):
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step
