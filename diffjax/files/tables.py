"""Rows with named columns, from CSV, TSV, JSON or JSON Lines, and CSV that is safe to open."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.files.delimited import DELIMITERS, split_loosely, split_records
from diffjax.files.json_files import is_json_lines, parse_json, parse_json_lines
from diffjax.files.problems import Problems, quoted, some
from diffjax.files.text import read_text

Columns = Mapping[str, Sequence[str]]
"""Each column's name, and the other names that are accepted for it."""

_NO_COLUMNS: Columns = {}
_HEADER_WITHIN_LINES = 100
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True, slots=True)
class Row:
    place: str  # "line 7", or "item 7" in a JSON list
    values: dict[str, Any]  # by column name; an optional column that the file lacks is absent


def read_rows(path: Path, required: Columns, optional: Columns = _NO_COLUMNS) -> list[Row]:
    """Every row of a file. Column names ignore case, spaces and punctuation."""
    problems = Problems(Path(path))
    rows = list(iterate_rows(problems, required, optional))
    problems.raise_if_any()
    return rows


def iterate_rows(problems: Problems, required: Columns, optional: Columns) -> Iterator[Row]:
    """The good rows of `problems.path` one by one, so that a caller can add faults of its own."""
    path = problems.path
    text = read_text(path)
    if not text.strip():
        raise DataError(f"{path} is empty; it needs the columns {', '.join(required)}")
    header = _Header(required, optional)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        return _json_rows(_json_items(text, suffix, problems), header, problems)
    return _delimited_rows(text.split("\n"), header, problems)


def format_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which a spreadsheet takes no text for a formula."""
    lines = []
    for row in (header, *rows):
        # Only with CR LF as its line end does the writer quote both of those characters.
        line = io.StringIO()
        csv.writer(line).writerow(map(_defused, row))
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def _defused(cell: Any) -> Any:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+\-@]", text) else text


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


class _Header:
    """Tells which of a file's names stands for which column."""

    def __init__(self, required: Columns, optional: Columns) -> None:
        self.required = required
        self.columns = {
            _plain(name): column
            for column, others in {**optional, **required}.items()
            for name in (*others, column)
        }

    def match(self, names: Sequence[str]) -> dict[str, list[int]]:
        """The positions of each column; its own name wins over the others."""
        found: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            if column := self.columns.get(_plain(name)):
                found.setdefault(column, []).append(index)
        return {
            column: [i for i in indices if _plain(names[i]) == _plain(column)] or indices
            for column, indices in found.items()
        }

    def count_required(self, names: Sequence[str]) -> int:
        return len(self.match(names).keys() & self.required.keys())

    def fault(self, names: Sequence[str], found: Mapping[str, Sequence[int]]) -> str | None:
        if missing := [column for column in self.required if column not in found]:
            return (
                f"no column {' or '.join(map(repr, missing))} among "
                f"{some([quoted(name) for name in names], 12) or 'none'}; "
                f"name the columns {', '.join(self.required)}"
            )
        for column, indices in found.items():
            if len(indices) > 1:
                rivals = some([quoted(names[index]) for index in indices])
                return f"each of the columns {rivals} could be {column!r}; rename all but one"
        return None


def _json_items(text: str, suffix: str, problems: Problems) -> Iterator[tuple[str, Any]]:
    # The name only matters when the first line is broken, and the content cannot tell.
    one_document = re.match(r"\s*(\[|\{ *\n)", text) or "\n" not in text.strip()
    named_lines = suffix in (".jsonl", ".ndjson") and not one_document
    if named_lines or is_json_lines(text):
        return ((f"line {number}", item) for number, item in parse_json_lines(text, problems))
    value = parse_json(text, problems.path)
    if isinstance(value, dict):  # either a wrapper such as {"pairs": [...]}, or a single row
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        value = lists[0] if len(lists) == 1 else [value]
    if not isinstance(value, list):
        raise DataError(f"{problems.path} holds {quoted(value)}; it should hold a list of objects")
    return ((f"item {number}", item) for number, item in enumerate(value, start=1))


def _json_rows(
    items: Iterable[tuple[str, Any]], header: _Header, problems: Problems
) -> Iterator[Row]:
    for place, item in items:
        if not isinstance(item, dict):
            wanted = ", ".join(header.required)
            problems.add(place, f"{quoted(item)} is not an object; write one with {wanted}")
            continue
        names = list(item)
        found = header.match(names)
        if fault := header.fault(names, found):
            problems.add(place, fault)
        else:
            yield Row(place, {column: item[names[index]] for column, (index,) in found.items()})


def _find_header(lines: Sequence[str], header: _Header) -> tuple[int, str, list[str]]:
    """The first line, under any delimiter, that names the most of the required columns."""
    candidates = (
        (index, delimiter, split_loosely(line[:20_000], delimiter))
        for index, line in enumerate(lines[:_HEADER_WITHIN_LINES])
        if line.strip() or index == 0
        for delimiter in DELIMITERS
    )
    return max(candidates, key=lambda c: (header.count_required(c[2]), any(c[2]), -c[0], len(c[2])))


def _delimited_rows(lines: Sequence[str], header: _Header, problems: Problems) -> Iterator[Row]:
    start, delimiter, names = _find_header(lines, header)
    while names and not names[-1]:
        names.pop()
    found = header.match(names)
    if fault := header.fault(names, found):
        raise DataError(f"{problems.path}, line {start + 1}: {fault}")
    for number, cells in split_records(lines, delimiter, start + 1, problems):
        place = f"line {number}"
        if any(cells[len(names) :]):
            problems.add(
                place,
                f"{len(cells)} cells under {len(names)} column names; "
                f'put text that holds {delimiter!r} in "quotation marks"',
            )
        elif cells[: len(names)] != names:  # joined files repeat their header
            cells += [""] * (len(names) - len(cells))
            yield Row(place, {column: cells[index] for column, (index,) in found.items()})
