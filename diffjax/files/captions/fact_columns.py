"""A table's columns of facts: the phrases that a true caption of each pair states."""

import difflib
import re
from collections.abc import Sequence
from typing import Any

from diffjax.errors import SettingsError
from diffjax.files.captions.cells import MAX_CAPTION_CHARACTERS, CaptionCells, Words
from diffjax.files.captions.changed_column import GAPS
from diffjax.files.captions.phrases import phrase_of
from diffjax.files.columns import plain
from diffjax.files.problems import Problems, quoted, some
from diffjax.files.tables import Row

_EXPONENT = re.compile(r"-?\d(?:\.\d+)?[eE][-+]\d\d")  # a number as spreadsheets may write it


def parse_facts(facts: str | Sequence[str] | None) -> list[str]:
    """The names of the columns, from "kind,place" or a list."""
    given = facts.split(",") if isinstance(facts, str) else facts or ()
    names: dict[str, str] = {}
    for name in given:
        if not isinstance(name, str) or (name.strip() and not plain(name)):
            raise SettingsError(f"--facts has {quoted(name)}; name columns, as in kind,place.")
        if name.strip():
            names.setdefault(plain(name), name.strip())
    return list(names.values())


class FactColumns:
    """Reads beside a table's header, so that naming facts cannot change how the rest is read."""

    def __init__(self, facts: str | Sequence[str] | None, problems: Problems) -> None:
        self._problems = problems
        self._cells: dict[str, dict[Any, tuple[str, tuple[str, ...]]]] = {
            column: {} for column in parse_facts(facts)
        }
        self._plain_names: dict[Any, str] = {}  # of every column that a row has had

    def add(self, pair: Any, row: Row) -> None:
        """An empty cell defers to the pair's other rows. Raises ValueError."""
        if not self._cells:
            return
        self._plain_names |= {n: plain(n) for n, _ in row.cells if n not in self._plain_names}
        for column, by_pair in self._cells.items():
            if phrases := _phrases(self._cell(row, column), column):
                place, earlier = by_pair.setdefault(pair, (row.place, phrases))
                if set(map(phrase_of, earlier)) != set(map(phrase_of, phrases)):
                    raise ValueError(
                        f"{quoted(column)} is {quoted(';'.join(phrases))} here, but "
                        f"{quoted(';'.join(earlier))} for the same pair at {place}; give each of "
                        "its rows all of its phrases, separated by ';'"
                    )

    def phrases(self, caption_columns: Sequence[str]) -> dict[str, dict[Any, tuple[str, ...]]]:
        """By column and pair. Adds any fault of a whole column to the problems."""
        is_whole = not self._problems.found  # A faulty row may hold what seems to be missing.
        for column in self._cells:
            if plain(column) in map(plain, caption_columns):
                self._problems.add(
                    f"--facts={column}", "that column holds the captions; give facts their own"
                )
            elif is_whole and (fault := self._absence(column)):
                self._problems.add(f"--facts={column}", fault)
        return {
            column: {pair: phrases for pair, (_, phrases) in by_pair.items()}
            for column, by_pair in self._cells.items()
        }

    def _cell(self, row: Row, column: str) -> Any:
        wanted = plain(column)
        alike = [(name, cell) for name, cell in row.cells if self._plain_names[name] == wanted]
        cells = [cell for name, cell in alike if name == column] or [cell for _, cell in alike]
        if len(cells) > 1:
            raise ValueError(f"{len(cells)} columns could be the fact {quoted(column)}; rename one")
        return cells[0] if cells else None

    def _absence(self, column: str) -> str | None:
        names = [str(name) for name in self._plain_names if name]
        if not names:
            return "facts need a table with named columns, and this has only captions"
        if plain(column) not in self._plain_names.values():
            close = difflib.get_close_matches(column, names, n=1)
            hint = f"; did you mean {quoted(close[0])}?" if close else ""
            return f"there is no such column among {some(list(map(quoted, names)), 12)}{hint}"
        if not self._cells[column]:
            return "that column is empty in every row; fill in the phrases of a true caption"
        return None


def _phrases(cell: Any, column: str) -> tuple[str, ...]:
    """From a text with semicolons, a number, or a list as programs write it."""
    try:
        read = [] if isinstance(cell, dict) else CaptionCells().read(cell)
    except ValueError:
        read = []
    if cell and not read and cell != "[]":
        raise ValueError(f"{quoted(column)} is {quoted(cell)}; write phrases separated by ';'")
    values = [value for item in read for value in (item if isinstance(item, Words) else [item])]
    texts = [f"{float(v):.15g}" if _EXPONENT.fullmatch(v) else v for v in map(str, values)]
    if sum(map(len, texts)) > MAX_CAPTION_CHARACTERS:
        raise ValueError(f"{quoted(column)} has over {MAX_CAPTION_CHARACTERS:,} characters")
    stated = (text for text in texts if text.strip().casefold() not in GAPS)
    parts = (" ".join(part.split()) for text in stated for part in re.split("[;；]", text))
    return tuple(filter(phrase_of, parts))
