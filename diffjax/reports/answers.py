"""The last step, `show`: a result as a row of a table."""

import codecs
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from diffjax.files.captions.authors import STATUS
from diffjax.files.delimited import format_csv

OUTPUT_KINDS = dict.fromkeys((".csv", ".jsonl", ".ndjson"), "table")
OUTPUT_KINDS |= {".html": "page", ".md": "summary", ".geojson": "polygons", ".gpkg": "polygons"}


def output_kind(path: Path) -> str:
    return OUTPUT_KINDS[path.suffix.lower()]


class AnswerTable:
    """The lines of a job's output: the user's columns, then the results'."""

    def __init__(self, path: Path, own_names: Sequence[str], result_names: Sequence[str]):
        self._is_csv = path.suffix.lower() == ".csv"
        self._own_names, self._result_names = own_names, result_names
        self._names = []
        # Who wrote the user's captions must not seem to say who wrote ours.
        taken = {*result_names, *[STATUS] * ("caption" in result_names)}
        for name in own_names:
            renamed = name
            while renamed in taken or (renamed != name and renamed in own_names):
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
