"""The names that the field gives to the columns of a table of pairs.

They live here because such a table is also scored against. Each is a pattern over names without
case or punctuation. The first that fits wins, so a vague name never displaces a clear one.
"""

import re
from typing import Any

from diffjax.files.columns import Header, plain
from diffjax.files.problems import quoted
from diffjax.files.tables import Row

_VAGUE_CAPTION = "(?:edit)?(?:instructions?|prompt)|answer|response|output"
_PICTURE = "(?:image|img|im|photo|picture|frame|file|path)"
_KIND = "(?:image|img|photo|picture)?(?:file|path|filename|filepath|name)?"


def _side(side: str, words: str, numbers: str) -> tuple[str, ...]:
    return (
        f"{side}(?:image|path|file|img)|image{side}",
        f"{_KIND}{side}{_KIND}",
        f"{_PICTURE}(?:{words}|{numbers}){_KIND}|(?:{words}){_KIND}",
    )


# img1 is the after image beside img0, and the before image beside img2.
BEFORE = (
    *_side("before", "a|t1|pre|old|input|source|src|original|first|left", "0"),
    f"{_PICTURE}1{_KIND}",
)
AFTER = _side("after", "b|t2|post|new|output|target|tgt|edited|second|right", "[12]")
IMAGE = ("images?", "filename|file|imagename|imagefile|imagepath|img", "name")
CAPTION = (
    "captions|sentences?|description|text",
    "sents|descriptions|texts|changecaptions?|conversations?|messages",
    _VAGUE_CAPTION,
)
CHANGED = ("changeflag",)


def vague_caption_notes(header: Header) -> list[str]:
    """An `instruction` is the caption of an edit, but in other files the question to a model."""
    names = [header.names[index] for index in header.found.get("caption", ())]
    if "caption" in header.chosen or not any(re.fullmatch(_VAGUE_CAPTION, plain(n)) for n in names):
        return []
    return [f"the captions are taken from {quoted(names[0])}; --columns can name another column"]


def question_of(row: Row, header: Header) -> Any:
    """What the row's caption answers, where a column holds that."""
    used = [plain(header.names[index]) for found in header.found.values() for index in found]
    is_answer = not {"answer", "response", "output"}.isdisjoint(used)
    wanted = {"question", "query", *("instruction", "prompt") * is_answer}.difference(used)
    return next((cell for name, cell in row.cells if plain(name) in wanted), None)
