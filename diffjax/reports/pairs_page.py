"""A job's changed pairs as one page, which needs no other file."""

import base64
import heapq
import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image
from tqdm import tqdm

from diffjax.datasets.tasks import Task
from diffjax.errors import DataError
from diffjax.images.boxes import around
from diffjax.images.pair import ImagePair
from diffjax.images.registration import CANNOT_ALIGN
from diffjax.records import Box, Caption, Result
from diffjax.reports.answers import facts_of, headline_of
from diffjax.reports.areas import Area, areas_of
from diffjax.reports.markup import asset, caveat, element, note, render_page, section

_MOST_SHOWN, _MOST_LISTED, _MOST_BOXES = 100, 2000, 2000
_PICTURE_SIDE, _CLOSE_UP_SIDE, _LEAST_CLOSE_UP = 960, 320, 96
_CLOSE_UPS, _CLOSE_UPS_OF_A_PAIR = 240, 24  # on the whole page, and at most
_SMALL = 1 / 6  # of the picture's longer side; a smaller change gets a close-up
_BINS = 20

PairOf = Callable[[Any, Any], ImagePair]


class _Line(NamedTuple):
    rank: tuple[float, int]  # the highest comes first
    name: str
    changed: bool
    score: float | None
    headline: str


class PairsPage:
    """Keeps whole results only of the pairs that it will show."""

    def __init__(self) -> None:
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
        line = _Line(rank, task.name, result.changed, result.score, headline_of(result))
        self._lines.append(line)
        if result.changed:
            push: Any = heapq.heappush if len(self._shown) < _MOST_SHOWN else heapq.heappushpop
            push(self._shown, (line, task, result))

    def render(self, pair_of: PairOf) -> str:
        lines = sorted(self._lines, reverse=True)
        changed = [line for line in lines if line.changed]
        unchanged = [line for line in lines if not line.changed]
        counts = {"changed": len(changed), "unchanged": len(unchanged), "failed": len(self._errors)}
        tallies = (
            element(
                "p", element("b", f"{count:,}"), name, class_=f"tally {name}" if count else "tally"
            )
            for name, count in counts.items()
        )
        is_one = len(lines) == 1 and not self._errors
        content = [] if is_one else [element("header", *tallies, *self._histogram())]
        if self._errors:
            content.append(section("Failed", _table(("Pair", "Error"), self._errors)))
        if changed:
            shown = tqdm(sorted(self._shown, reverse=True), "drawing", disable=None, delay=1)
            boxes = element("input", type="checkbox", id="boxes", checked="")
            hint = note("Press and hold a picture to see the other one in its place.")
            controls = element(
                "div", element("label", boxes, " Show the regions"), hint, class_="controls"
            )
            content.append(section("Changed", controls, *(self._card(pair_of, *x) for x in shown)))
        if rest := changed[_MOST_SHOWN:]:
            content.append(section("Also changed", self._listed(rest)))
        if unchanged:
            summary = element("summary", f"List the {_pairs(len(unchanged))}")
            content.append(
                section(
                    "Unchanged",
                    self._listed(unchanged)
                    if is_one
                    else element("details", summary, self._listed(unchanged)),
                )
            )
        title = f"{len(changed):,} of {_pairs(len(lines))} changed"
        if is_one:
            title = "The pair has changed" if changed else "The pair is unchanged"
        return render_page(title, element("style", asset("pairs_page.css")), *content)

    def _histogram(self) -> list[Element]:
        scored = [line for line in self._lines if line.score is not None]
        if len(scored) < _BINS / 2:
            return []
        counts = np.zeros((_BINS, 2), int)
        for line in scored:
            counts[min(int((line.score or 0) * _BINS), _BINS - 1), int(line.changed)] += 1
        bars = (
            element(
                "div",
                *(
                    element("i", class_=name, style=f"height:{count / counts.sum(1).max():.1%}")
                    for name, count in (("changed", changed), ("unchanged", unchanged))
                    if count
                ),
                title=f"{i / _BINS:.2f} to {(i + 1) / _BINS:.2f}: {_pairs(changed + unchanged)}",
            )
            for i, (unchanged, changed) in enumerate(counts.tolist())
        )
        axis = (element("span", text) for text in ("0", f"Pairs by {self._score_name}", "1"))
        chart = element("div", *bars, class_="bars"), element("figcaption", *axis)
        return [element("figure", *chart, class_="histogram")]

    def _listed(self, lines: Sequence[_Line]) -> Element:
        rows = [
            (line.name, line.headline, "" if line.score is None else f"{line.score:.2f}")
            for line in lines
        ]
        return _table(("Pair", "Result", self._score_name.capitalize()), rows)

    def _card(self, pair_of: PairOf, line: _Line, task: Task, result: Result) -> Element:
        card = element(
            "article",
            element("p", line.name, class_="id"),
            element("p", line.headline, class_="prediction", dir="auto"),
            element("p", " · ".join(facts_of(result)), class_="facts"),
        )
        if result.aligned is False:
            card.append(caveat(f"The images could not be aligned: {CANNOT_ALIGN}."))
        areas = areas_of(result)
        most = min(_CLOSE_UPS_OF_A_PAIR, max(3, _CLOSE_UPS // len(self._shown)))
        try:
            pair = pair_of(*task.images)
            card.append(_both(pair, pair.extent, _PICTURE_SIDE, areas, ("Before", "After")))
            side = max(pair.extent[2:])
            small = [p for p in areas if max(around(p.boxes)[2:]) < _SMALL * side]
            if small and side > 5 * _LEAST_CLOSE_UP:
                close_ups = (_close_up(pair, area) for area in small[:most])
                card.append(element("div", *close_ups, class_="close-ups"))
                if small[most:]:
                    card.append(note(f"Close-ups of {most} of the {len(small):,} small regions."))
        except DataError as error:  # It was removed since.
            card.append(caveat(str(error)))
        return card


def _pairs(count: int) -> str:
    return f"{count:,} pair{'s' * (count != 1)}"


def _table(names: Sequence[str], rows: Sequence[Sequence[str]]) -> Element:
    head = element("tr", *(element("th", name) for name in names))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows[:_MOST_LISTED])
    more = len(rows) - _MOST_LISTED
    rest = [note(f"And {more:,} more; --output=NAME.csv lists all.")] if more > 0 else []
    return element("div", element("table", head, *body), *rest, class_="scroll")


def _close_up(pair: ImagePair, area: Area) -> Element:
    x, y, width, height = around(area.boxes)
    side = int(min(*pair.size, max(_LEAST_CLOSE_UP, 2 * width, 2 * height)))
    left = min(max(0, x + (width - side) // 2), pair.size[0] - side)
    top = min(max(0, y + (height - side) // 2), pair.size[1] - side)
    pictures = _both(pair, (left, top, side, side), _CLOSE_UP_SIDE, [area])
    words = area.properties.get("caption"), f"x {x}, y {y} · score {max(area.scores):.2f}"
    lines = (element("span", text, dir="auto") for text in words if text)
    return element("figure", pictures, element("figcaption", *lines))


def _both(
    pair: ImagePair, box: Box, side: int, areas: Sequence[Area], labels: Sequence[str] = ()
) -> Element:
    """Each picture is in the page once, and lies beneath the other's too."""
    shown = pair.crop(box, side)
    left, top, width, height = box
    marks = [
        element(
            "i",
            class_="mark",
            style=f"left:{(x - left) / width:.3%};top:{(y - top) / height:.3%};"
            f"width:{wide / width:.3%};height:{high / height:.3%}",
        )
        for x, y, wide, high in [own for area in areas for own in area.boxes][:_MOST_BOXES]
    ]
    frames = (
        element("div", *own, class_=f"view {name}", role="img", aria_label=name, tabindex=0)
        for name, own in (("before", []), ("after", marks))
    )
    before, after = (f"url({_data_url(image)})" for image in (shown.before, shown.after))
    style = f"--before:{before};--after:{after};--shape:{width / height:.4f}"
    return element(
        "div", *(element("span", x) for x in labels), *frames, class_="both", style=style
    )


def _data_url(image: Image.Image) -> str:
    image.save(content := io.BytesIO(), "WEBP", quality=82, method=2, icc_profile=None)
    return f"data:image/webp;base64,{base64.b64encode(content.getvalue()).decode()}"
