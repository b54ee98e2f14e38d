"""Rows with named columns, from CSV, TSV, a workbook, JSON, JSON Lines, Parquet or Arrow."""

import functools
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from diffjax.errors import DataError
from diffjax.files.arrow import is_arrow_or_parquet, read_records
from diffjax.files.columns import Header
from diffjax.files.delimited import DELIMITERS, split_loosely, split_records, unguarded
from diffjax.files.embedded import PlainCells, names_only
from diffjax.files.json_files import is_json_lines, parse_json, parse_json_lines
from diffjax.files.problems import Problems, quoted, some
from diffjax.files.text import read_text, split_lines
from diffjax.files.workbooks import read_sheets
from diffjax.files.yes_or_no import is_yes_or_no

_TOP_LINES = 100  # where the header is looked for
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_SHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)")


class Row(NamedTuple):
    place: str  # "line 7", "row 7" in a workbook, or "item 7" in a JSON list
    values: dict[str, Any]  # by column name; an optional column that the file lacks is absent
    cells: Sequence[tuple[str, Any]] = ()  # all of the row, under the file's own names


def iterate_rows(
    problems: Problems, header: Header, encoding: str = "", cells: PlainCells | None = None
) -> Iterator[Row]:
    """The good rows of `problems.path` one by one, so that a caller can add faults of its own.

    The files of one table share their `cells`.
    """
    return binary_rows(header, problems, cells) or text_rows(
        read_text(problems.path, encoding), header, problems
    )


def binary_rows(
    header: Header, problems: Problems, cells: PlainCells | None = None
) -> Iterator[Row] | None:
    """None for a file of text."""
    if is_arrow_or_parquet(problems.path):
        return record_rows(read_records(problems.path), header, problems, cells)
    return _workbook_rows(header, problems) if zipfile.is_zipfile(problems.path) else None


def record_rows(
    records: Iterable[Any], header: Header, problems: Problems, cells: PlainCells | None = None
) -> Iterator[Row]:
    """From rows that may hold any value. Only `Row.values` holds on to their images."""
    items = enumerate(map(cells or PlainCells(), records), start=1)
    filled = (
        (n, x) for n, x in items if not isinstance(x, dict) or any(map(_is_filled, x.values()))
    )
    for row in object_rows("row", filled, header, problems):
        yield row._replace(cells=[(name, names_only(cell)) for name, cell in row.cells])


def _is_filled(cell: Any) -> bool:
    return cell is not None and cell != ""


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
    width = len(names)
    while names and not names[-1]:
        names = names[:-1]
    if fault := header.fault(names):
        raise DataError(f"{problems.path}, line {start}: {fault}")
    prose = [i for column in header.prose for i in header.found.get(column, ())]
    # A split that is really the end of a sentence is refused as unknown.
    prose = [i for i in prose if mark in ",;" and i + 1 not in header.found.get("split", ())]

    @functools.cache
    def fewest_cells() -> int:
        records = split_records(lines, mark, start, Problems(problems.path))
        return min(len(cells) for _, cells in records)

    def is_cut(line: str, cells: Sequence[str], index: int) -> bool:
        """Whether the mark after this cell may be part of its sentence."""
        rest = "".join(cells[index + 1 : index + 2])
        if not rest or (spaces := _spaces_around(line, mark, cells[index])) is None:
            return False
        is_spaced = spaces[1] and not is_yes_or_no(rest)
        if is_spaced and not spaces[0] and f"{mark} " not in lines[start - 1]:
            return True
        # Where the spaces tell nothing, a cell more than another row has does.
        is_number = cells[index][-1:].isdigit() and rest[0].isdigit()
        return (is_spaced or is_number or len(cells) > width) and len(cells) > fewest_cells()

    remedy = f'put text that holds {mark!r} in "quotation marks"'
    for number, cells in split_records(lines, mark, start, problems):
        place, unnamed = f"line {number}", list(filter(None, cells[len(names) :]))
        if cells[: len(names)] == names and not any(cells[width:]):
            continue  # Joined files repeat their header.
        runs_on = any(is_cut(lines[number - 1], cells, index) for index in prose)
        if any(cells[width:]) or (unnamed and runs_on):
            problem = f"{len(cells)} cells under {len(names)} column names; {remedy}"
            problems.add(place, problem if runs_on else f"{problem}, or name the last column")
        elif runs_on:
            problem = f"the {mark!r} after the caption may belong to it"
            problems.add(place, f'{problem}; put the whole caption in "quotation marks"')
        else:
            if unnamed:
                problems.warn(place, "a column without a name is filled, and is not read")
            for row in _typed_row(place, cells, header, problems):
                yield row._replace(cells=[*row.cells, *(("", cell) for cell in unnamed)])


def _spaces_around(line: str, mark: str, cell: str) -> tuple[bool, bool] | None:
    """Whether a space follows the mark before a cell, and that after it. None if it is quoted."""
    for own, following in itertools.pairwise(line.split(mark)):
        if cell and own.strip() == cell:
            return own.startswith(" "), following.startswith(" ")
    return None


def _workbook_rows(header: Header, problems: Problems) -> Iterator[Row]:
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
            yield from _typed_row(f"row {number}", cells, header, problems)


def _typed_row(place: str, cells: Sequence[str], header: Header, problems: Problems) -> list[Row]:
    """No row where a formula has failed in a column that is needed."""
    cells = [*map(unguarded, cells), *[""] * len(header.names)]
    for column, found in header.found.items():
        for i in found:
            if _SHEET_ERROR.fullmatch(cells[i]) and header.stand_ins.get(column, [column]):
                error = f"{quoted(header.names[i])} holds a spreadsheet's error, {cells[i]}"
                problems.add(place, f"{error}; mend its formula, or type the text")
                return []
    return [_row(place, cells, header)]


def _row(place: str, cells: Sequence[Any], header: Header) -> Row:
    lists = {column: [cells[i] for i in found] for column, found in header.found.items()}
    values = {column: own if column in header.numbered else own[0] for column, own in lists.items()}
    return Row(place, values, list(zip(header.names, cells, strict=False)))
