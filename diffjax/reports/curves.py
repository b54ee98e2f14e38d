"""Training curves as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from diffjax.reports.markup import element

_WIDTH, _HEIGHT = 380, 210
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 360, 10, 172
_MOST_POINTS = 300
_COLORS = ("#3b5bdb", "#e8590c", "#2b8a3e", "#ae3ec9", "#0c8599", "#c2255c", "#a07400", "#6b7280")
_TITLES = {"loss": "Training loss", "val_loss": "Validation loss", "val_cider": "Validation CIDEr"}

Log = Sequence[Mapping[str, Any]]


def curves(logs: Mapping[str, Log], best_step: int | None = None) -> list[Element]:
    """A chart for each logged quantity, with a line for each named log."""
    keys = dict.fromkeys([*_TITLES, *(key for log in logs.values() for row in log for key in row)])
    charts = []
    for key in (key for key in keys if key != "step"):
        lines = [_points(log, key) for log in logs.values()]
        if any(map(len, lines)):
            charts.append(_chart(_TITLES.get(key, key.replace("_", " ")), lines, best_step))
    if not charts:
        return []
    legend = (
        element("span", element("b", "━ ", style=f"color: {_color(index)}"), name)
        for index, name in enumerate(logs)
    )
    grid = element("div", *charts, class_="charts")
    return [element("p", *legend, class_="legend"), grid] if len(logs) > 1 else [grid]


def _color(index: int) -> str:
    return _COLORS[index % len(_COLORS)]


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


def _chart(title: str, lines: Sequence[np.ndarray], best_step: int | None) -> Element:
    steps, values = np.concatenate(lines).T
    x_ticks, y_ticks = _ticks(0, max(steps.max(), 5)), _ticks(values.min(), values.max())

    def x(step: float) -> float:
        return round(float(np.interp(step, x_ticks[[0, -1]], (_LEFT, _RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, y_ticks[[0, -1]], (_BOTTOM, _TOP))), 1)

    marks = [element("text", "step", x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 4, text_anchor="middle")]
    for tick in x_ticks:
        marks.append(
            element("text", f"{tick:,.0f}", x=x(tick), y=_BOTTOM + 17, text_anchor="middle")
        )
    for tick in y_ticks:
        marks.append(element("line", x1=_LEFT, x2=_RIGHT, y1=y(tick), y2=y(tick)))
        marks.append(element("text", f"{tick:g}", x=_LEFT - 6, y=y(tick) + 4, text_anchor="end"))
    if best_step is not None:
        at = x(best_step)
        marks.append(element("line", x1=at, x2=at, y1=_TOP, y2=_BOTTOM, class_="best"))
    for index, line in enumerate(lines):
        path = " ".join(f"{x(step)},{y(value)}" for step, value in line)
        dashes = "5 3" if index >= len(_COLORS) else "none"
        marks.append(
            element("polyline", points=path, stroke=_color(index), stroke_dasharray=dashes)
        )
        if len(line) <= 20:  # a single validation would otherwise draw nothing
            marks += [element("circle", cx=x(s), cy=y(v), r=3, fill=_color(index)) for s, v in line]
    svg = element("svg", *marks, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return element("figure", element("figcaption", title), svg)
