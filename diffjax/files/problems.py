"""Gathering everything that is wrong with a file, so that the user mends it in one go."""

import re
from collections.abc import Sequence
from pathlib import Path

from diffjax.errors import DataError

_MAX_OF_A_KIND = 100_000  # reading on would only fill the memory
_PARTICULARS = re.compile(r"""'.*?(?:'|\.\.\.)|".*?"|\d+""")


class Problems:
    """The faults found so far in one file. One that many rows share is stated once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.found: dict[str, list[tuple[str, str]]] = {}  # by kind: (place, problem)
        self.doubts: dict[str, list[str]] = {}  # what does not stop reading, and its places

    def add(self, place: str, problem: str) -> None:
        alike = self.found.setdefault(_PARTICULARS.sub("", problem), [])
        alike.append((place, problem))
        if len(alike) == _MAX_OF_A_KIND:
            self.raise_if_any()

    def warn(self, place: str, remark: str) -> None:
        self.doubts.setdefault(remark, []).append(place)

    def warnings(self) -> list[str]:
        return [f"{self.path}, {some(places)}: {text}" for text, places in self.doubts.items()]

    def raise_if_any(self) -> None:
        lines: list[str] = []
        for alike in self.found.values():
            places, texts = zip(*alike, strict=True)
            if len(set(texts)) == len(texts) <= 3:
                lines += map(": ".join, alike)
            else:
                lines.append(f"{places[0]}: {texts[0]} (likewise {some(places[1:], 20)})")
        if len(lines) == 1:
            raise DataError(f"{self.path}, {lines[0]}")
        if lines:
            raise DataError(f"{self.path} has {len(lines):,} problems:\n{listed(lines)}")


class PartProblems(Problems):
    """Those of one file among several, which are gathered with the others'."""

    def __init__(self, path: Path, whole: Problems) -> None:
        super().__init__(path)
        self._whole = whole
        self._name = "" if path == whole.path else f"{printable(path.relative_to(whole.path))}, "

    def place(self, place: str) -> str:
        return self._name + place

    def add(self, place: str, problem: str) -> None:
        self._whole.add(self.place(place), problem)

    def warn(self, place: str, remark: str) -> None:
        self._whole.warn(self.place(place), remark)


def listed(lines: Sequence[str], most: int = 100) -> str:
    """An indented list that says how much of it was left out."""
    rest = [f"... and {len(lines) - most:,} more"] if len(lines) > most else []
    return "\n".join(f"  {line}" for line in [*lines[:most], *rest])


def some(items: Sequence[object], most: int = 5) -> str:
    """The first few items, for the middle of a sentence."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(printable(item) for item in items[:most]) + rest


def quoted(value: object, width: int = 60) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= width else f"{text[:width]}..."


def printable(value: object) -> str:
    """A user's text with the characters that would steer a terminal spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
