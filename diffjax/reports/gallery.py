"""The examples that a report shows, kept in the run folder so that it needs no data set."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.atomic import write_text
from diffjax.images.thumbnails import jpeg_url
from diffjax.records import AttentionMaps, Caption
from diffjax.reports.heat import caption_heat, to_heat
from diffjax.runs import names

GALLERY_SIZE = 48
GALLERY_FORMAT = 1

_BUDGET = 8_500_000  # bytes, which leaves room for the rest of a 10 MB report
_IMAGE_SIDES = (480, 360, 270, 200, 140)
_MATCHES = 8  # kept for each cell: all of a 23x30 grid's would take 1.3 MB an example


@dataclass(frozen=True)
class Example:
    id: str
    before: Image.Image
    after: Image.Image
    caption: Caption
    references: tuple[str, ...]
    mistake: bool
    size: tuple[int, int] | None = None  # that the regions' boxes refer to, if not `after`'s
    wrong_facts: tuple[str, ...] = ()  # a line for each


def save_gallery(run: Path, examples: Sequence[Example]) -> None:
    """Keeps the first GALLERY_SIZE examples. To save room, images shrink, then examples go."""
    chosen = examples[:GALLERY_SIZE]
    entries, room = [], _BUDGET
    for index, example in enumerate(chosen):
        entry = _pack(example, allowance=room // (len(chosen) - index))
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
        "mistake": bool(example.mistake),
        "wrong_facts": list(example.wrong_facts),
        "facts": caption.remarks,
        "alternatives": list(caption.alternatives),
        "size": example.size or example.after.size,
        "regions": [region.to_dict() for region in caption.regions or ()],
    }
    if caption.attention is not None:
        entry["attention"] = _pack_attention(caption.words, caption.attention)
    for side in _IMAGE_SIDES:
        entry["images"] = [jpeg_url(image, side) for image in (example.before, example.after)]
        if _size_in_page(entry) <= allowance:
            break
    return entry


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
