"""Checks of single values that every reader shares. Each raises ValueError with the remedy."""

import math
import re
from typing import Any

from diffjax.files.captions.cells import MAX_CAPTION_CHARACTERS as MAX_CAPTION_CHARACTERS
from diffjax.files.problems import quoted

MAX_NAME_CHARACTERS = 4_096

SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "validate", "dev", "development", "eval", "evaluation"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {name: split for split, names in SPLIT_NAMES.items() for name in names}
_BROKEN_CHARACTER = re.compile("[\0\ud800-\udfff]")  # JSON can spell them; no file can hold them


def as_text(value: Any, what: str, limit: int = MAX_NAME_CHARACTERS) -> str:
    """A string or a number as text. Null and NaN, which pandas writes for a gap, are empty."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"the {what} is {quoted(value)}; it should be text")
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if len(text) > limit:
        raise ValueError(
            f"the {what} has {len(text):,} characters, over the limit of {limit:,}; shorten it"
        )
    if broken := _BROKEN_CHARACTER.search(text):
        raise ValueError(f"the {what} holds the broken character {broken[0]!a}; remove it")
    return text


def as_name(value: Any, what: str) -> str:
    """An id or a path, which may not be empty."""
    name = as_text(value, what).strip()
    if not name:
        raise ValueError(f"the {what} is empty; fill it in")
    return name


def as_captions(value: Any) -> tuple[str, ...]:
    """One caption, or a list of them."""
    values = value if isinstance(value, list) else [value]
    return tuple(as_text(caption, "caption", MAX_CAPTION_CHARACTERS) for caption in values)


def as_split(value: Any) -> str:
    name = as_name(value, "split")
    if name.casefold() not in _SPLIT_OF:
        raise ValueError(f"the split {quoted(name)} is unknown; write train, val or test")
    return _SPLIT_OF[name.casefold()]
