"""The examples that a report shows, kept in the run folder so that it needs no data set."""

import base64
import io
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.atomic import write_text
from diffjax.images.inline import jpeg_url
from diffjax.images.layers import Picture
from diffjax.images.pair import ImagePair
from diffjax.images.view import view_of
from diffjax.metrics.outcome import RIGHT, UNJUDGED
from diffjax.records import AttentionMaps, Caption
from diffjax.reports.heat import caption_heat, to_heat
from diffjax.runs import names

GALLERY_FORMAT = 2

_SIZE, _FEWEST_OF_THE_REST = 48, 8
_BUDGET = 8_500_000  # bytes, which leaves room for the rest of a 10 MB report
_SIDES_AND_CLOSE_UPS = (560, 2), (400, 1), (280, 1), (200, 0), (140, 0)
_MATCHES = 8  # kept for each cell: all of a 23x30 grid's would take 1.3 MB an example


@dataclass(frozen=True)
class Example:
    id: str
    pair: ImagePair
    caption: Caption
    references: tuple[str, ...]
    fault: str = RIGHT
    wrong_facts: tuple[str, ...] = ()  # a line for each


def chosen_examples(faults: Sequence[str]) -> list[int]:
    """Certain mistakes first, the commonest kind ahead; then an even sample of the others."""
    kinds = Counter(fault for fault in faults if fault not in (RIGHT, UNJUDGED))
    places = {kind: [i for i, x in enumerate(faults) if x == kind] for kind in set(faults)}
    in_turns = itertools.zip_longest(*(places[kind] for kind, _ in kinds.most_common()))
    wrong = [i for turn in in_turns for i in turn if i is not None][: _SIZE - _FEWEST_OF_THE_REST]
    wrong.sort(key=lambda i: (-kinds[faults[i]], faults[i]))
    unjudged, right = places.get(UNJUDGED, []), places.get(RIGHT, [])
    room = _SIZE - len(wrong)
    unjudged = spread(unjudged, max(room * 2 // 3, room - len(right)))
    return wrong + unjudged + spread(right, room - len(unjudged))


def spread(items: Sequence[int], count: int) -> list[int]:
    count = min(count, len(items))
    return [items[i * len(items) // count] for i in range(count)]


def save_gallery(run: Path, examples: Iterable[Example]) -> None:
    """To save room, images shrink, and then examples go."""
    entries, room = [], _BUDGET
    for index, example in enumerate(itertools.islice(examples, _SIZE)):
        entry = _pack(example, allowance=room // (_SIZE - index))
        if (size := _size_in_page(entry)) <= room:
            entries.append(entry)
            room -= size
    write_text(run / names.GALLERY, script_json({"format": GALLERY_FORMAT, "examples": entries}))


def script_json(value: Any) -> str:
    """JSON that can stand inside a script element, whatever its strings hold."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _size_in_page(value: Any) -> int:
    return len(script_json(value))


def _pack(example: Example, allowance: int) -> dict[str, Any]:
    caption = example.caption
    entry: dict[str, Any] = {
        "id": example.id,
        "text": caption.text,
        "references": list(example.references),
        "fault": example.fault,
        "wrong_facts": list(example.wrong_facts),
        "facts": caption.remarks,
        "alternatives": list(caption.alternatives),
    }
    if caption.attention is not None:
        entry["attention"] = _pack_attention(caption.words, caption.attention)
    for side, close_ups in _SIDES_AND_CLOSE_UPS:
        entry["view"] = view_of(example.pair, caption.to_dict(), side, close_ups, jpeg_url)
        if caption.attention is not None and example.pair.motion:
            entry["attention"]["before"] = jpeg_url(example.pair.overview(side).before)
        if _size_in_page(entry) <= allowance:
            break
    return entry


def from_first_format(entry: dict[str, Any]) -> dict[str, Any]:
    """That called a caption a mistake for its wording too, and kept only small pictures."""
    urls = entry.pop("images")
    before, after = (Image.open(io.BytesIO(base64.b64decode(x.split(",")[1]))) for x in urls)
    zoom = after.width / entry.get("size", after.size)[0]
    boxes = [np.multiply(region["box"], zoom).tolist() for region in entry.get("regions", ())]
    pair = ImagePair((Picture(before), Picture(after)), (before, after))
    view = view_of(pair, {"regions": [{"box": box} for box in boxes]}, max(after.size), 0, jpeg_url)
    fault = "far from the references" if entry["mistake"] else RIGHT
    return {
        "wrong_facts": [],
        "facts": [],
        "alternatives": [],
        "fault": fault,
        "view": view,
    } | entry


def _pack_attention(words: Sequence[str], maps: AttentionMaps) -> dict[str, Any]:
    """What gallery.js unpacks. Arrays are base64 bytes in row-major order."""
    words = words[: len(maps.words)]
    packed: dict[str, Any] = {
        "grid": list(maps.words.shape[2:]),
        "words": list(words),
        "whole": _base64(caption_heat(maps.words).tobytes()),
        "by_word": [_base64(to_heat(weights).tobytes()) for weights in maps.words[: len(words)]],
    }
    if maps.heads is not None:
        packed["heads"] = [_base64(to_heat(head).tobytes()) for head in maps.heads]
    if maps.matching is not None:
        matching = np.nan_to_num(np.asarray(maps.matching, np.float32)).clip(0, 1)
        cells = np.argsort(-matching, axis=-1, kind="stable")[..., :_MATCHES]
        # The root keeps small weights apart in one byte.
        roots = np.sqrt(np.take_along_axis(matching, cells, axis=-1))
        packed["matching"] = {
            "kept": cells.shape[-1],
            "cells": _base64(cells.astype("<u2").tobytes()),
            "roots": _base64((255 * roots).round().astype(np.uint8).tobytes()),
        }
    return packed


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")
