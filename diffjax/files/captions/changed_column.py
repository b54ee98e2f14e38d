"""A table's own word on whether each pair has changed."""

from contextlib import suppress
from typing import Any

from diffjax.files.problems import Problems, quoted
from diffjax.files.yes_or_no import NO, YES
from diffjax.records import Change

_TYPES = dict.fromkeys(YES, "change") | dict.fromkeys(NO, "no_change")
GAPS = ("", "none", "nan", "<na>", "na", "n/a", "#n/a", "null")


class ChangedColumn:
    """Gathers the cells, since only all of them tell a slip from a column of free text."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._cells: list[tuple[Any, str, str]] = []

    def add(self, pair: Any, place: str, value: Any) -> None:
        text = str(value).strip().casefold().replace("_", " ")
        if text not in GAPS:
            with suppress(ValueError):  # 1.0, 1,00 or 1.00E+00
                text = f"{float(text.replace(',', '.')):g}"
            self._cells.append((pair, place, text))

    def changes(self) -> dict[Any, Change]:
        """By pair. Adds any fault to the problems."""
        texts = {text for _, _, text in self._cells}
        odd, stated = texts - _TYPES.keys(), {_TYPES[text] for text in texts & _TYPES.keys()}
        if len(odd) > len(stated) or (len(stated) < 2 and any(" " in text for text in odd)):
            place = next(place for _, place, text in self._cells if text in odd)
            self._problems.warn(place, "the column 'changed' is not yes or no, and is ignored")
            return {}
        changes: dict[Any, Change] = {}
        for pair, place, text in self._cells:
            if text in odd:
                fault = f"'changed' is {quoted(text)}; write 1 or 0, true or false, yes or no"
                self._problems.add(place, fault)
            elif changes.setdefault(pair, Change(_TYPES[text])).type != _TYPES[text]:
                self._problems.add(place, "'changed' differs in an earlier row of this pair")
        return changes
