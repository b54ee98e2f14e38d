"""A job's changed pairs as one page, which needs no other file."""

import functools
import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from diffjax.datasets.tasks import Task
from diffjax.errors import DataError
from diffjax.images.inline import data_url
from diffjax.images.pair import ImagePair
from diffjax.images.view import View, view_of
from diffjax.records import Caption, Result
from diffjax.templates import render, require_jinja

_MOST_SHOWN, _PICTURE_SIDE = 100, 1280
_CLOSE_UPS, _CLOSE_UPS_OF_A_PAIR = 240, 12  # on the whole page, and at most
_BINS = 20

_webp_url = functools.partial(data_url, format="webp", quality=88, method=2)


class _Line(NamedTuple):
    rank: tuple[float, int]  # the highest comes first
    name: str
    changed: bool
    score: float | None
    headline: str

    @property
    def cells(self) -> tuple[str, str, str]:
        return self.name, self.headline, "" if self.score is None else f"{self.score:.2f}"


class _Card(NamedTuple):
    name: str
    result: Result
    view: View | None
    problem: str = ""


class PairsPage:
    """Keeps whole results only of the pairs that it will show."""

    def __init__(self) -> None:
        require_jinja()  # before the job, which may take hours
        self._lines: list[_Line] = []
        self._shown: list[tuple[_Line, Task, Result]] = []
        self._errors: list[tuple[str, str]] = []
        self._score_name, self._unfamiliar = "score", 0

    def add(self, task: Task, result: Result | DataError) -> None:
        if isinstance(result, DataError):
            self._errors.append((task.name, str(result)))
            return
        if isinstance(result, Caption):
            self._score_name = "change probability"
        rank = result.score or 0, -len(self._lines)
        doubts = ["unlike the training images"] * bool(result.unfamiliar) + result.caveats
        headline = " · ".join([result.headline, *doubts])
        line = _Line(rank, task.name, result.changed, result.score, headline)
        self._unfamiliar += bool(result.unfamiliar)
        self._lines.append(line)
        if result.changed:
            push: Any = heapq.heappush if len(self._shown) < _MOST_SHOWN else heapq.heappushpop
            push(self._shown, (line, task, result))

    def render(
        self, described: Callable[[Task, Result], Result], read: Callable[..., ImagePair]
    ) -> str:
        lines = sorted(self._lines, reverse=True)
        shown = tqdm(sorted(self._shown, reverse=True), "drawing", disable=None, delay=1)
        return render(
            "pairs_page.html",
            changed=[line for line in lines if line.changed],
            unchanged=[line for line in lines if not line.changed],
            errors=self._errors,
            cards=[self._card(task, described(task, result), read) for _, task, result in shown],
            bins=self._bins(),
            unfamiliar=self._unfamiliar,
            score_name=self._score_name,
        )

    @staticmethod
    def unfinished(title: str) -> str:
        return render("unfinished.html", title=title)

    def _bins(self) -> list[list[int]]:
        """The changed and the unchanged pairs by score, if there are enough for a histogram."""
        counts = np.zeros((_BINS, 2), int)
        for line in self._lines:
            if line.score is not None:
                counts[min(int(line.score * _BINS), _BINS - 1), int(not line.changed)] += 1
        return counts.tolist() if counts.sum() >= _BINS / 2 else []

    def _card(self, task: Task, result: Result, read: Callable[..., ImagePair]) -> _Card:
        most = min(_CLOSE_UPS_OF_A_PAIR, max(3, _CLOSE_UPS // len(self._shown)))
        try:
            view = view_of(read(*task.images), result.to_dict(), _PICTURE_SIDE, most, _webp_url)
        except DataError as error:  # It was removed since.
            return _Card(task.name, result, None, str(error))
        return _Card(task.name, result, view)
