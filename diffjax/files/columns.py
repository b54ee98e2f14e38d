"""Which of a file's names stands for which column."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from diffjax.errors import SettingsError
from diffjax.files.problems import quoted, some

Columns = Mapping[str, Sequence[str]]
"""For each column, patterns of its other names in their `plain` form. An earlier one wins,
and the column's own name comes first unless it is listed."""

# A job puts the user's own column of that name aside.
APART_FROM_VERDICT = {"changed": "model_changed", "input_changed": "changed"}


@lru_cache(4096, typed=True)  # asked for every cell of some tables
def plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def holds_a_verdict(names: Sequence[str]) -> bool:
    """Whether `changed` is a job's answer, which must not pass for a person's label."""
    return not {("changed", "confidence"), ("changed", "flagged")}.isdisjoint(pairwise(names))


def parse_columns(text: str, known: Sequence[str]) -> dict[str, list[str]]:
    """The user's names for each column, from "before:img1,caption:text,caption:text2"."""
    chosen: dict[str, list[str]] = {}
    for entry in filter(str.strip, text.split(",")):
        column, _, name = map(str.strip, entry.partition(":"))
        if column.lower() not in known or not plain(name):
            raise SettingsError(f"--columns has {entry!r}; write OURS:YOURS for {some(known, 9)}.")
        chosen.setdefault(column.lower(), []).append(name)
    return chosen


@dataclass
class Header:
    """The columns that a reader wants. No name of a file serves two of them."""

    required: Columns
    optional: Columns = field(default_factory=dict)
    chosen: Columns = field(default_factory=dict)  # the user's names, in place of the known ones
    stand_ins: Columns = field(default_factory=dict)  # an optional column -> those it can replace
    prose: Collection[str] = ()  # the columns that hold sentences
    checked: Collection[str] = ()  # those that are never left unread for having a rival
    numbered: Collection[str] = ()  # those that go on as name_2, name_3; their value is a list
    names: Sequence[str] = ()  # those last matched
    found: dict[str, list[int]] = field(default_factory=dict)  # and each column's positions there

    def fit(self, names: Sequence[str]) -> tuple[int, int, bool]:
        """Matches the names. The result is greatest for the row that is most like a header."""
        if names != self.names:
            self.names, self.found, free = names, {}, dict(enumerate(map(plain, names)))
            if holds_a_verdict(names) and "changed" not in self.chosen:
                free = {
                    index: plain(APART_FROM_VERDICT.get(names[index], x))
                    for index, x in free.items()
                }
            for column, others in {**self.chosen, **self.required, **self.optional}.items():
                if positions := self._positions(column, others, free):
                    self.found[column] = positions
                    free = {index: name for index, name in free.items() if index not in positions}
        return -len(self.missing()), len(self.found), any(names)

    def missing(self) -> list[str]:
        covered = {column for other in self.found for column in self.stand_ins.get(other, ())}
        return [c for c in self.required if c not in self.found and c not in covered]

    def fault(self, names: Sequence[str]) -> str | None:
        """Matches the names, and says what is wrong with them."""
        self.fit(names)
        chosen = (name for own in self.chosen.values() for name in own)
        if missing := [n for n in chosen if plain(n) not in map(plain, names)] or self.missing():
            among = some([quoted(name) for name in self.names], 12) or "none"
            example = ",".join(f"{column}:NAME" for column in self.missing() or self.chosen)
            absent = " or ".join(map(repr, missing))
            return f"no column {absent} among {among}; say which is which with --columns={example}"
        for column, positions in self.found.items():
            rivals = [self.names[index] for index in positions]
            if column in self.numbered:
                rivals = [name for name in rivals if not plain(name)[-1].isdigit()]
            replaces = self.stand_ins.get(column, [""])
            spare = column not in self.checked and all(other in self.found for other in replaces)
            if len(rivals) > len(self.chosen.get(column, [column])) and not spare:
                each = f"each of the columns {some([quoted(name) for name in rivals])}"
                return f"{each} could be {column!r}; choose with --columns={column}:NAME"
        return None

    def _positions(self, column: str, others: Sequence[str], free: Mapping[int, str]) -> list[int]:
        def first(patterns: Sequence[str]) -> list[int]:
            hits = ([i for i, name in free.items() if re.fullmatch(p, name)] for p in patterns)
            return next(filter(None, hits), [])

        if column in self.chosen:
            return first(["|".join(map(plain, self.chosen[column]))])
        positions = first(others if plain(column) in others else [plain(column), *others])
        if column in self.numbered:
            stems = [free[index].removesuffix("s") + "s?" for index in positions] or others
            positions += first([rf"(?:{stem})\d+" for stem in (column, *stems)])
        return sorted(positions)
