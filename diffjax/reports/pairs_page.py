"""A job's changed pairs as one page, which needs no other file."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from diffjax.datasets.tasks import Task
from diffjax.errors import DataError
from diffjax.images.boxes import around
from diffjax.images.pair import ImagePair
from diffjax.images.registration import CANNOT_ALIGN
from diffjax.images.thumbnails import data_url
from diffjax.records import Box, Caption, Result


class Area(NamedTuple):
    boxes: list[Box]
    scores: list[float]
    properties: dict[str, Any]


def areas_of(result: Result) -> list[Area]:
    return [Area([x.box], [x.score], {}) for x in result.regions or ()]


from diffjax.templates import render, require_jinja

_MOST_SHOWN, _MOST_BOXES = 100, 2000
_PICTURE_SIDE, _CLOSE_UP_SIDE, _LEAST_CLOSE_UP = 960, 320, 96
_CLOSE_UPS, _CLOSE_UPS_OF_A_PAIR = 240, 24  # on the whole page, and at most
_SMALL = 1 / 6  # of the picture's longer side; a smaller change gets a close-up
_BINS = 20

PairOf = Callable[[Task], ImagePair]


class _Line(NamedTuple):
    rank: tuple[float, int]  # the highest comes first
    name: str
    changed: bool
    score: float | None
    headline: str

    @property
    def cells(self) -> tuple[str, str, str]:
        return self.name, self.headline, "" if self.score is None else f"{self.score:.2f}"


class _View(NamedTuple):
    """One part of both images."""

    frame: Box
    before: str  # a data URL
    after: str
    boxes: list[Box]


class _CloseUp(NamedTuple):
    view: _View
    area: Area
    corner: tuple[float, float]  # of the area


@dataclass
class _Card:
    name: str
    result: Result
    caveats: list[str] = field(default_factory=list)
    whole: _View | None = None
    close_ups: list[_CloseUp] = field(default_factory=list)
    small_count: int = 0  # of the areas that deserve a close-up


class PairsPage:
    """Keeps whole results only of the pairs that it will show."""

    def __init__(self) -> None:
        require_jinja()  # before the job, which may take hours
        self._lines: list[_Line] = []
        self._shown: list[tuple[_Line, Task, Result]] = []
        self._errors: list[tuple[str, str]] = []
        self._score_name = "score"

    def add(self, task: Task, result: Result | DataError) -> None:
        if isinstance(result, DataError):
            self._errors.append((task.name, str(result)))
            return
        if isinstance(result, Caption):
            self._score_name = "change probability"
        rank = result.score or 0, -len(self._lines)
        line = _Line(rank, task.name, result.changed, result.score, result.headline)
        self._lines.append(line)
        if result.changed:
            push: Any = heapq.heappush if len(self._shown) < _MOST_SHOWN else heapq.heappushpop
            push(self._shown, (line, task, result))

    def render(self, pair_of: PairOf) -> str:
        lines = sorted(self._lines, reverse=True)
        shown = tqdm(sorted(self._shown, reverse=True), "drawing", disable=None, delay=1)
        return render(
            "pairs_page.html",
            changed=[line for line in lines if line.changed],
            unchanged=[line for line in lines if not line.changed],
            errors=self._errors,
            cards=[self._card(pair_of, task, result) for _, task, result in shown],
            bins=self._bins(),
            score_name=self._score_name,
        )

    def _bins(self) -> list[list[int]]:
        """The changed and the unchanged pairs by score, if there are enough for a histogram."""
        counts = np.zeros((_BINS, 2), int)
        for line in self._lines:
            if line.score is not None:
                counts[min(int(line.score * _BINS), _BINS - 1), int(not line.changed)] += 1
        return counts.tolist() if counts.sum() >= _BINS / 2 else []

    def _card(self, pair_of: PairOf, task: Task, result: Result) -> _Card:
        card, areas = _Card(task.name, result), areas_of(result)
        if result.aligned is False and not result.unrelated:
            card.caveats.append(f"The images could not be aligned: {CANNOT_ALIGN}.")
        most = min(_CLOSE_UPS_OF_A_PAIR, max(3, _CLOSE_UPS // len(self._shown)))
        try:
            pair = pair_of(task)
            card.whole = _view(pair, pair.extent, _PICTURE_SIDE, areas)
            if (side := max(pair.extent[2:])) > 5 * _LEAST_CLOSE_UP:
                small = [area for area in areas if max(around(area.boxes)[2:]) < _SMALL * side]
                card.close_ups = [_close_up(pair, area) for area in small[:most]]
                card.small_count = len(small)
        except DataError as error:  # It was removed since.
            card.caveats.append(str(error))
        return card


def _close_up(pair: ImagePair, area: Area) -> _CloseUp:
    x, y, width, height = around(area.boxes)
    side = int(min(*pair.size, max(_LEAST_CLOSE_UP, 2 * width, 2 * height)))
    left = min(max(0, x + (width - side) // 2), pair.size[0] - side)
    top = min(max(0, y + (height - side) // 2), pair.size[1] - side)
    return _CloseUp(_view(pair, (left, top, side, side), _CLOSE_UP_SIDE, [area]), area, (x, y))


def _view(pair: ImagePair, frame: Box, side: int, areas: Sequence[Area]) -> _View:
    shown = pair.crop(frame, side)
    before, after = (
        data_url(image, "webp", quality=82, method=2, icc_profile=None)
        for image in (shown.before, shown.after)
    )
    return _View(frame, before, after, [box for area in areas for box in area.boxes][:_MOST_BOXES])
