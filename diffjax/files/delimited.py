"""The records of CSV and TSV text, also where a person typed it and did not quote by the book."""

import csv
import re
from collections.abc import Iterator, Sequence

from diffjax.files.problems import Problems

DELIMITERS = ",\t;|"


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
            line = lines[start]
            start += 1
            if len(line) > csv.field_size_limit():
                limit = csv.field_size_limit()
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
    return [
        (inside.replace('""', '"') or plain).strip() for inside, plain in cell.findall(f" {line}")
    ]
