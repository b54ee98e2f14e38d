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
_FIGURES = re.compile(r"[+-][\d .,]*(?:(?<=\d)[eE][+-]?\d+)?")  # +41 44, -3,5 and -1e-5 do nothing


class Verbatim(str):
    """A cell that a CSV file held just so, though it looks like a formula."""


def format_csv(header: Sequence[str], rows: Iterable[Sequence[Any]], is_own: bool = False) -> str:
    """CSV in which a spreadsheet takes no text for a formula.

    `Verbatim` cells stay as they are if they are only figures, or if it is the user's own table.
    """

    def guarded(cell: Any) -> Any:
        if isinstance(cell, Verbatim) and (is_own or _FIGURES.fullmatch(cell)):
            return cell
        if isinstance(cell, int | float | None):
            return cell
        return f"'{cell!s}" if _FORMULA.match(str(cell)) else str(cell)

    lines = []
    for row in (header, *rows):
        # Only with CR LF as its line end does the writer quote both of those characters.
        csv.writer(line := io.StringIO()).writerow(map(guarded, row))
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _trimmed(cell: str, line: str) -> str:
    """A space before it has kept a cell from being a formula, so that one is no longer verbatim."""
    text = cell.strip()
    if not (_FORMULA.match(text) and cell.startswith(text)):
        return text
    is_padded = re.search(rf'(?:^|[{DELIMITERS}]) +"?{re.escape(text[:2])}', line)
    return text if is_padded else Verbatim(text)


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
                if any(cells := [_trimmed(cell, lines[number - 1]) for cell in cells]):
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
    return [_trimmed(inside.replace('""', '"') or plain, line) for inside, plain in cells]
