"""How a result is shown, on any page and in any picture: the user's own two images, marked.

A view is made from a pair and its answer, which is the JSON of a result. Whoever draws one needs
no geometry, since each place is in shares of its picture.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from PIL import Image

from diffjax.images.geometry import Size, clipped
from diffjax.images.layers import Layer
from diffjax.images.pair import ImagePair
from diffjax.images.types import Box

COLOURS = {"added": "#32d583", "removed": "#ff6b5e", "moved": "#53b1fd", "altered": "#fdc022"}

_ABSENT = "added", "removed"  # the kind of thing that the before, and the after image, lacks
_MOST_MARKS, _MOST_NUMBERED = 2000, 24
_PANEL = 560  # about the pixels that an image gets on a screen, beside the other
_LEAST_CLOSE_UP, _SURROUNDINGS = (320, 96), 32
_MOST_CLOSE_UP_PIXELS = 1_000_000


class Mark(TypedDict):
    number: int  # 0 where numbers would crowd the picture
    kind: str
    colour: str
    is_absent: bool  # the thing is only in the other image
    box: list[float]
    outline: list[list[list[float]]]


class Side(TypedDict):
    picture: Any
    size: Size
    marks: list[Mark]
    gaps: list[list[float]]  # which were ignored, or could not be compared


class Line(TypedDict):
    number: int
    kind: str
    colour: str
    phrase: str


class Panel(TypedDict):
    sides: list[Side]
    lines: list[Line]


class View(TypedDict):
    whole: Panel  # its lines are those that no close-up has
    close_ups: list[Panel]
    notes: list[str]


def view_of(
    pair: ImagePair,
    answer: Mapping[str, Any],
    side: int,
    most_close_ups: int,
    encode: Callable[[Image.Image], Any] = lambda picture: picture,
) -> View:
    """The whole images are shrunk to `side`. A close-up keeps every pixel, unless it is vast."""
    regions, lines = (answer.get("regions") or [])[:_MOST_MARKS], _lines(answer)
    boxes = [(region.get("before_box", region["box"]), region["box"]) for region in regions]
    gaps = answer.get("before_not_compared", ()), answer.get("not_compared", ())

    def panel(frames: Sequence[Box], zooms: Sequence[float], own: list[Line]) -> Panel:
        sides = [
            Side(
                picture=encode(picture := picture_of(layer, frame, zoom)),
                size=picture.size,
                marks=_marks(regions, index, frame),
                gaps=[_within(gap, frame) for gap in gaps[index] if _touch(gap, frame)],
            )
            for index, (layer, frame, zoom) in enumerate(
                zip(pair.own_layers, frames, zooms, strict=True)
            )
        ]
        return Panel(sides=sides, lines=own)

    wholes, left, close_ups = pair.own_extents, list(lines), list[Panel]()
    for line, both in zip(lines, boxes, strict=False):
        frames = close_up_frames(pair, both)
        is_nearer = math.prod(frames[1][2:]) < math.prod(wholes[1][2:]) / 2
        is_worth = is_nearer and max(wholes[1][2:]) > _PANEL
        if line in left and is_worth and len(close_ups) < most_close_ups:
            own = [x for x in left if x is line or all(map(_holds, frames, boxes[x["number"] - 1]))]
            left = [x for x in left if x not in own]
            zooms = [math.sqrt(_MOST_CLOSE_UP_PIXELS / math.prod(x[2:])) for x in frames]
            close_ups.append(panel(frames, zooms, own))
    whole = panel(wholes, [side / max(frame[2:]) for frame in wholes], left)
    unlisted = len(answer.get("regions") or ()) - len(lines)
    notes = {
        f"And {unlisted:,} more.": unlisted,
        "Dashed: where a thing of the other image would be.": any(
            x["kind"] in _ABSENT for x in lines
        ),
        "Hatched: ignored, or could not be compared.": any(gaps),
    }
    return View(whole=whole, close_ups=close_ups, notes=list(filter(notes.get, notes)))


def close_up_frames(pair: ImagePair, boxes: Sequence[Box]) -> list[Box]:
    """Around a region's box in the before and in the after image."""
    size = np.maximum(_LEAST_CLOSE_UP, np.max(boxes, 0)[2:] + 2 * _SURROUNDINGS)
    frames: list[Box] = []
    for box, layer in zip(boxes, pair.own_layers, strict=True):
        own = np.minimum(size, layer.size)
        start = np.add(box[:2], (box[2:] - own) // 2).clip(0, layer.size - own)
        frames.append(clipped((*start, *own), layer.size))
    return frames


def picture_of(layer: Layer, frame: Box, zoom: float) -> Image.Image:
    """It is never enlarged."""
    width, height = (max(1, round(side * min(1, zoom))) for side in frame[2:])
    return layer.read(frame, (width, height))[0]


def _lines(answer: Mapping[str, Any]) -> list[Line]:
    """A region without a phrase of its own takes the sentence of its tile."""
    tiles = answer.get("tiles") or ()
    said = {str(x["box"]): tile["caption"] for tile in tiles for x in tile["regions"] or ()}
    return [
        Line(
            number=number,
            kind=(kind := region.get("kind", "altered")),
            colour=COLOURS[kind],
            phrase=region.get("phrase") or said.get(str(region["box"]), ""),
        )
        for number, region in enumerate((answer.get("regions") or [])[:_MOST_NUMBERED], 1)
    ]


def _marks(regions: Sequence[Mapping[str, Any]], side: int, frame: Box) -> list[Mark]:
    marks = []
    for number, region in enumerate(regions, 1):
        box, kind = region["box"], region.get("kind", "altered")
        if _touch(own := box if side else region.get("before_box", box), frame):
            place = _within(own, frame)
            # An outline is in the after image's pixels, and goes wherever its box goes.
            rings = (np.subtract(ring, box[:2]) / box[2:] for ring in region.get("outline", ()))
            outline = [(ring * place[2:] + place[:2]).round(4).tolist() for ring in rings]
            marks.append(
                Mark(
                    number=number * (number <= _MOST_NUMBERED),
                    kind=kind,
                    colour=COLOURS[kind],
                    is_absent=kind == _ABSENT[side],
                    box=place,
                    outline=outline,
                )
            )
    return marks


def _within(box: Box, frame: Box) -> list[float]:
    place = np.subtract(box, (*frame[:2], 0, 0)) / np.tile(frame[2:], 2)
    return place.round(5).tolist()


def _touch(box: Box, frame: Box) -> bool:
    return all(frame[i] - box[i + 2] < box[i] < frame[i] + frame[i + 2] for i in (0, 1))


def _holds(frame: Box, box: Box) -> bool:
    return all(frame[i] <= box[i] <= frame[i] + frame[i + 2] - box[i + 2] for i in (0, 1))
