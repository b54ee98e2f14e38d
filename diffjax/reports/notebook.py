"""How pairs, captions and data sets show themselves in a notebook: HTML with no script."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from diffjax.errors import DiffjaxError
from diffjax.images import Levels, load_image
from diffjax.records import Box, Caption, Changes, Dataset, Pair
from diffjax.reports.answers import facts_of, headline_of
from diffjax.reports.gallery import data_url
from diffjax.reports.markup import element, fragment
from diffjax.reports.tables import Table, to_html

_SIDE = 320
_PAIRS_SHOWN, _CAPTIONS_SHOWN = 3, 5
_QUIET = "opacity:.7;font-size:.9em"
_BOX = "position:absolute;box-sizing:border-box;border:2px solid #ffd60a;outline:1px solid #181a2a"


class Picture:
    """A file is read when it is shown. Any other image may be gone by then, so it is read now."""

    def __init__(self, image: Any, levels: Levels | None = None):
        self._levels = levels or Levels()
        self._path = Path(image).absolute() if isinstance(image, str | os.PathLike) else None
        self._small = None if self._path else self._read(image)

    def _read(self, image: Any) -> tuple[str, tuple[int, int]] | None:
        with contextlib.suppress(DiffjaxError):
            picture = load_image(image, self._levels)
            return data_url(picture, _SIDE), picture.size
        return None

    def figure(self, label: str, boxes: Iterable[Box | None] = ()) -> Element:
        if not (small := self._read(self._path) if self._path else self._small):
            return element(
                "div", f"{label}: {self._path or 'the image'} cannot be shown", style=_QUIET
            )
        url, (width, height) = small
        marks = (
            element(
                "div",
                style=f"{_BOX};left:{x / width:.2%};top:{y / height:.2%};"
                f"width:{w / width:.2%};height:{h / height:.2%}",
            )
            for x, y, w, h in filter(None, boxes)
        )
        image = element("img", src=url, alt=label, style="display:block;width:100%;margin:0")
        frame = element("div", image, *marks, style="position:relative")
        shown = round(_SIDE * width / max(width, height))
        return element("div", element("div", label, style=_QUIET), frame, style=f"width:{shown}px")


def html_of(record: Pair | Caption | Changes | Dataset) -> str:
    if isinstance(record, Dataset):
        return fragment(*_dataset(record))
    return fragment(_pair(record) if isinstance(record, Pair) else _finding(record))


def _pair(pair: Pair) -> Element:
    boxes = (pair.change.box_before, pair.change.box_after) if pair.change else (None, None)
    about = [str(pair.id), *([pair.change.type.replace("_", " ")] if pair.change else [])]
    texts = list(pair.captions[:_CAPTIONS_SHOWN])
    texts += [f"and {more} more"] if (more := len(pair.captions) - len(texts)) else []
    return element(
        "div",
        element("strong", " · ".join(about)),
        _side_by_side([Picture(pair.before), Picture(pair.after)], boxes[:1], boxes[1:]),
        element("ul", *(element("li", text) for text in texts)),
    )


def _finding(found: Caption | Changes) -> Element:
    regions = found.regions or ()
    title, facts = headline_of(found), facts_of(found)
    if isinstance(found, Caption):
        facts += [f"or: {text}" for text in found.alternatives[:_CAPTIONS_SHOWN]]
        facts += [f"changed regions: {len(regions):,}"] if found.regions is not None else []
    node = element("div", element("strong", title), element("div", " · ".join(facts), style=_QUIET))
    if pictures := vars(found).get("_pictures"):
        node.append(_side_by_side(pictures, (), [region.box for region in regions]))
    return node


def _dataset(dataset: Dataset) -> list[Element]:
    rows = [
        [name, f"{len(pairs):,}", f"{sum(len(pair.captions) for pair in pairs):,}"]
        for name, pairs in dataset.splits.items()
    ]
    notes = list(filter(None, [dataset.provenance, *dataset.warnings]))
    pairs = dataset.pairs
    sample = pairs[:: max(1, len(pairs) // _PAIRS_SHOWN)][:_PAIRS_SHOWN]
    table = Table(dataset.name, ["split", "pairs", "captions"], rows, notes)
    return [to_html(table), *map(_pair, sample)]


def _side_by_side(pictures: Sequence[Picture], *boxes: Iterable[Box | None]) -> Element:
    figures = map(Picture.figure, pictures, ("Before", "After"), boxes)
    return element("div", *figures, style="display:flex;gap:8px;margin:4px 0")
