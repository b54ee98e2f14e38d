"""Captions and changes as plain values, for JSON and tables."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from diffjax.errors import SettingsError
from diffjax.files.delimited import format_csv
from diffjax.records import Caption, Region

FIELDS = ("caption", "confidence", "change_probability", "unfamiliar", "alternatives", "regions")
LATER_FIELDS = ("reversed",)  # which a table has after all the columns of earlier releases
_JSON_LINES = (".jsonl", ".ndjson")


def region_values(regions: Iterable[Region]) -> list[dict[str, Any]]:
    return [{"box": list(region.box), "score": region.score} for region in regions]


def caption_values(caption: Caption) -> dict[str, Any]:
    """`aligned` and `tiles` are there only if they were asked for."""
    values: dict[str, Any] = {
        "caption": caption.text,
        "confidence": caption.confidence,
        "change_probability": caption.change_probability,
        "unfamiliar": caption.unfamiliar,
        "alternatives": list(caption.alternatives),
        "regions": None if caption.regions is None else region_values(caption.regions),
        "reversed": caption.reversed,
    }
    if caption.aligned is not None:
        values["aligned"] = caption.aligned
    if caption.tiles is not None:
        values["tiles"] = [{"box": list(t.box), **caption_values(t.caption)} for t in caption.tiles]
    return values


def facts_of(caption: Caption) -> list[str]:
    """What a picture or a page says beneath the caption."""
    facts = [] if caption.confidence is None else [f"confidence {caption.confidence:.2f}"]
    if caption.change_probability is not None:
        facts.append(f"change probability {caption.change_probability:.2f}")
    if caption.tiles:
        facts.append(f"the surest of {len(caption.tiles):,} tiles")
    if caption.reversed:
        facts.append("the reverse of the training changes")
    return facts + ["unlike the training images"] * bool(caption.unfamiliar)


class AnswerTable:
    """The lines of a job's output: the user's columns, then the results'."""

    def __init__(self, path: Path, own_names: Sequence[str], result_names: Sequence[str]):
        if path.suffix.lower() not in (".csv", *_JSON_LINES):
            raise SettingsError(f"--output={path} must end in .csv or .jsonl.")
        self._is_csv = path.suffix.lower() == ".csv"
        self._own_names, self._result_names = own_names, result_names
        self._names = []
        for name in own_names:
            renamed = name
            while renamed in result_names or (renamed != name and renamed in own_names):
                renamed = f"input_{renamed}"
            self._names.append(renamed)
        self._names += result_names

    def header(self) -> bytes:
        return self._csv(self._names) if self._is_csv else b""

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
