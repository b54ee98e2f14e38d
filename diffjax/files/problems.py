"""Gathering everything that is wrong with a file, so that the user mends it in one go."""

from collections.abc import Sequence
from pathlib import Path

from diffjax.errors import DataError

MAX_LISTED = 100


class Problems:
    """The faults found so far in one file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.found: list[str] = []

    def add(self, place: str, problem: str) -> None:
        self.found.append(f"{place}: {problem}")

    def raise_if_any(self) -> None:
        if len(self.found) == 1:
            raise DataError(f"{self.path}, {self.found[0]}")
        if self.found:
            raise DataError(f"{self.path} has {len(self.found):,} problems:\n{listed(self.found)}")


def listed(lines: Sequence[str], most: int = MAX_LISTED) -> str:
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
