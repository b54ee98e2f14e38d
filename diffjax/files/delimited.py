"""CSV that is safe to open in a spreadsheet, and CSV or TSV as people type it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from diffjax.files.problems import Problems

DELIMITERS = ",\t;|"
# Text that already looks guarded gets one more apostrophe, so that reading can take one off.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*(?:[\t\r]|\s*[=+\-@])")  # but -3.5 is a number


def format_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which a spreadsheet takes no text for a formula."""
    lines = []
    for row in (header, *rows):
        cells = (c if isinstance(c, int | float | None) else str(c) for c in row)
        guarded = (f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells)
        # Only with CR LF as its line end does the writer quote both of those characters.
        csv.writer(line := io.StringIO()).writerow(guarded)
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def split_records(
    lines: Sequence[str], delimiter: str, start: int, problems: Problems
) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells of each record from `lines[start]` on, bar empty ones."""
    while start < len(lines):
        first = start
        rest = (lines[index].lstrip("\ufeff") + "\n" for index in range(first, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                number, start = start + 1, first + reader.line_num
                if any(cells := [cell.strip() for cell in cells]):
                    yield number, cells
        except csv.Error:
            line, start = lines[start], start + 1
            if len(line) > (limit := csv.field_size_limit()):
                problems.add(f"line {start}", f"longer than {limit:,} characters; shorten it")
            elif line.count('"') % 2:
                problems.add(f"line {start}", 'a quotation mark (") is not closed; close it')
            elif any(cells := split_loosely(line, delimiter)):
                yield start, cells


def split_loosely(line: str, delimiter: str) -> list[str]:
    """Split one line in which spaces follow a quoted cell, or a cell begins with a quoted word."""
    mark = re.escape(delimiter)
    cell = re.compile(rf'(?:^|{mark})(?: *+"((?:[^"]|"")*+)" *+(?={mark}|$)|([^{mark}]*))')
    # The leading space keeps an empty first cell from matching at the same place as the second.
    cells = cell.findall(f" {line}")
    return [(inside.replace('""', '"') or plain).strip() for inside, plain in cells]
