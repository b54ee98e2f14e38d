"""Rows with named columns, from CSV, TSV, a workbook, JSON or JSON Lines."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from diffjax.errors import DataError
from diffjax.files.columns import Header
from diffjax.files.delimited import DELIMITERS, split_loosely, split_records, unguarded
from diffjax.files.json_files import is_json_lines, parse_json, parse_json_lines
from diffjax.files.problems import Problems, quoted, some
from diffjax.files.text import read_text, split_lines
from diffjax.files.workbooks import read_sheets

_TOP_LINES = 100  # where the header is looked for
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


class Row(NamedTuple):
    place: str  # "line 7", "row 7" in a workbook, or "item 7" in a JSON list
    values: dict[str, Any]  # by column name; an optional column that the file lacks is absent
    cells: Sequence[tuple[str, Any]] = ()  # all of the row, under the file's own names


def iterate_rows(problems: Problems, header: Header, encoding: str = "") -> Iterator[Row]:
    """The good rows of `problems.path` one by one, so that a caller can add faults of its own."""
    if zipfile.is_zipfile(problems.path):
        return workbook_rows(header, problems)
    return text_rows(read_text(problems.path, encoding), header, problems)


def text_rows(text: str, header: Header, problems: Problems) -> Iterator[Row]:
    path = problems.path
    if not text.strip():
        raise DataError(f"{path} is empty; it needs the columns {', '.join(header.required)}")
    if not re.search(r"\.(jsonl?|ndjson)(\.gz)?$", path.name.lower()) and not _JSON.match(text):
        return _delimited_rows(split_lines(text, path), header, problems)
    if is_json_lines(text, path):
        return object_rows("line", parse_json_lines(text, problems), header, problems)
    value = parse_json(text, path)
    if isinstance(value, dict):  # either a wrapper such as {"pairs": [...]}, or a single row
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        value = lists[0] if len(lists) == 1 else value
    items = enumerate(value if isinstance(value, list) else [value], start=1)
    return object_rows("item", items, header, problems)


def object_rows(
    unit: str, items: Iterable[tuple[Any, Any]], header: Header, problems: Problems
) -> Iterator[Row]:
    for place, item in ((f"{unit} {key}", item) for key, item in items):
        if not isinstance(item, Mapping):
            problems.add(place, f"{quoted(item)} is not an object with {some([*header.required])}")
        elif fault := header.fault(list(item)):
            problems.add(place, fault)
        else:
            yield _row(place, list(item.values()), header)


def _delimited_rows(lines: Sequence[str], header: Header, problems: Problems) -> Iterator[Row]:
    top = enumerate(lines[:_TOP_LINES], start=1)
    splits = ((n, d, split_loosely(line[:20_000], d)) for n, line in top for d in DELIMITERS)
    start, mark, names = max(splits, key=lambda s: (*header.fit(s[2]), -s[0], len(s[2])))
    while names and not names[-1]:
        names = names[:-1]
    if fault := header.fault(names):
        raise DataError(f"{problems.path}, line {start}: {fault}")
    prose = [i for column in header.prose for i in header.found.get(column, ())]
    remedy = f'put text that holds {mark!r} in "quotation marks"'
    for number, cells in split_records(lines, mark, start, problems):
        place, line = f"line {number}", mark + lines[number - 1]
        if any(cells[len(names) :]):
            problems.add(place, f"{len(cells)} cells under {len(names)} column names; {remedy}")
        elif cells[: len(names)] != names:  # joined files repeat their header
            # A space follows a comma in a sentence, and seldom one between cells.
            cuts = (f"{mark}{cells[i]}{mark} " for i in prose if any(cells[i + 1 : i + 2]))
            if mark in ",;" and f"{mark} " not in lines[start - 1] and any(c in line for c in cuts):
                problems.warn(place, f"a caption seems to run on into the next column; {remedy}")
            yield _row(place, [*map(unguarded, cells), *[""] * len(names)], header)


def workbook_rows(header: Header, problems: Problems) -> Iterator[Row]:
    sheets = read_sheets(problems.path)
    headers = {t: max(rows[:_TOP_LINES] or [[]], key=header.fit) for t, rows in sheets.items()}
    if len(full := [quoted(t) for t, names in headers.items() if header.fit(names)[0] == 0]) > 1:
        raise DataError(f"{problems.path} has tables in sheets {some(full)}; join or hide some")
    title, names = max(headers.items(), key=lambda h: header.fit(h[1]), default=("", []))
    if fault := header.fault(names):
        raise DataError(f"{problems.path}, sheet {quoted(title)}: {fault}")
    start = sheets[title].index(names) + 1
    for number, cells in enumerate(sheets[title][start:], start=start + 1):
        if any(cells) and cells != names:
            yield _row(f"row {number}", [*map(unguarded, cells), *[""] * len(names)], header)


def _row(place: str, cells: Sequence[Any], header: Header) -> Row:
    lists = {column: [cells[i] for i in found] for column, found in header.found.items()}
    values = {column: own if column in header.numbered else own[0] for column, own in lists.items()}
    return Row(place, values, list(zip(header.names, cells, strict=False)))
