"""Captions and changes as plain values, for JSON and tables."""

import codecs
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from diffjax.files.delimited import format_csv
from diffjax.records import Caption, Region, Tile

FIELDS = ("caption", "confidence", "change_probability", "unfamiliar", "alternatives", "regions")
LATER_FIELDS = ("reversed",)  # which a table has after all the columns of earlier releases
OUTPUT_KINDS = dict.fromkeys((".csv", ".jsonl", ".ndjson"), "table")
OUTPUT_KINDS |= {".html": "page", ".geojson": "geojson"}


class Verdict(NamedTuple):
    """A result in brief."""

    is_changed: bool
    score: float | None
    headline: str
    facts: list[str]
    is_stated: bool = True  # a caption may deny a change that the detector finds


def output_kind(path: Path) -> str:
    return OUTPUT_KINDS[path.suffix.lower()]


def count_of_regions(count: int) -> str:
    return f"{f'{count:,}' if count else 'No'} changed region{'s' * (count != 1)}"


def region_values(regions: Iterable[Region]) -> list[dict[str, Any]]:
    return [{"box": list(region.box), "score": region.score} for region in regions]


def regions_of_values(values: Iterable[Mapping[str, Any]]) -> tuple[Region, ...]:
    return tuple(Region(tuple(region["box"]), region["score"]) for region in values)


def caption_values(caption: Caption) -> dict[str, Any]:
    """`aligned` and `tiles` are there only if they were asked for, and `untrained` if so."""
    values: dict[str, Any] = {
        "caption": caption.text,
        "confidence": caption.confidence,
        "change_probability": caption.change_probability,
        "unfamiliar": caption.unfamiliar,
        "alternatives": list(caption.alternatives),
        "regions": None if caption.regions is None else region_values(caption.regions),
        "reversed": caption.reversed,
    }
    if caption.untrained:
        values["untrained"] = True
    if caption.aligned is not None:
        values["aligned"] = caption.aligned
    if caption.tiles is not None:
        values["tiles"] = [{"box": list(t.box), **caption_values(t.caption)} for t in caption.tiles]
    return values


def caption_of(values: Mapping[str, Any]) -> Caption:
    """Undoes `caption_values`, which keeps neither words nor attention."""
    names = ("confidence", "change_probability", "unfamiliar", "reversed", "aligned")
    plain: dict[str, Any] = {name: values.get(name) for name in names}
    regions, tiles = values["regions"], values.get("tiles")
    return Caption(
        values["caption"],
        alternatives=tuple(values["alternatives"]),
        regions=None if regions is None else regions_of_values(regions),
        tiles=tiles and tuple(Tile(tuple(tile["box"]), caption_of(tile)) for tile in tiles),
        untrained=values.get("untrained", False),
        **plain,
    )


def facts_of(caption: Caption) -> list[str]:
    """What a picture or a page says beneath the caption."""
    facts = [] if caption.confidence is None else [f"confidence {caption.confidence:.2f}"]
    if caption.change_probability is not None:
        facts.append(f"change probability {caption.change_probability:.2f}")
    if caption.tiles:
        facts.append(f"the surest of {len(caption.tiles):,} tiles")
    if caption.untrained:
        facts.append("from an untrained model")
    if caption.reversed:
        facts.append("the reverse of the training changes")
    return facts + ["unlike the training images"] * bool(caption.unfamiliar)


class AnswerTable:
    """The lines of a job's output: the user's columns, then the results'."""

    def __init__(self, path: Path, own_names: Sequence[str], result_names: Sequence[str]):
        self._is_csv = path.suffix.lower() == ".csv"
        self._own_names, self._result_names = own_names, result_names
        self._names = []
        for name in own_names:
            renamed = name
            while renamed in result_names or (renamed != name and renamed in own_names):
                renamed = f"input_{renamed}"
            self._names.append(renamed)
        self._names += result_names

    def header(self) -> list[bytes]:
        """Without the byte order mark, Excel takes UTF-8 for the system's own encoding."""
        return [codecs.BOM_UTF8 + self._csv(self._names)] if self._is_csv else []

    def line(self, cells: Mapping[str, Any], results: Mapping[str, Any]) -> bytes:
        values = [*map(cells.get, self._own_names), *map(results.get, self._result_names)]
        if self._is_csv:
            return self._csv([_json(v) if isinstance(v, bool | list | dict) else v for v in values])
        # In ASCII, so that no character of a cell can pass for the end of a line.
        return json.dumps(dict(zip(self._names, values, strict=True))).encode() + b"\n"

    def _csv(self, cells: Sequence[Any]) -> bytes:
        return format_csv(cells, ()).encode("utf-8", "backslashreplace")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
