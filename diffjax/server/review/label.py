"""What a person has said of one pair."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from diffjax.datasets.fields import MAX_CAPTION_CHARACTERS, as_text
from diffjax.errors import DataError
from diffjax.files.columns import Header
from diffjax.files.delimited import format_csv
from diffjax.files.literals import parsed
from diffjax.files.problems import Problems
from diffjax.files.tables import text_rows

Origin = Literal["written", "accepted", ""]
"""A person typed it, or took a model's suggestion; or it came with the table."""

SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    origin: Origin = "written"


@dataclass(frozen=True, slots=True)
class Label:
    captions: tuple[Sentence, ...] = ()
    changed: bool | None = None
    skipped: bool = False

    @property
    def texts(self) -> list[str]:
        return [caption.text for caption in self.captions]

    @property
    def status(self) -> str:
        return "labelled" if self.captions else SKIPPED if self.skipped else "todo"

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> "Label":
        """The reverse of `dataclasses.asdict`."""
        captions = tuple(Sentence(**caption) for caption in values["captions"])
        return cls(captions, values["changed"], values["skipped"])


def tidy_caption(text: str) -> str:
    """As training reads it."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def checked(label: Label) -> Label:
    """Tidied, without empty or repeated captions. Raises DataError for one that train misreads."""
    captions: dict[str, Sentence] = {}
    for caption in label.captions:
        try:
            text = tidy_caption(as_text(caption.text, "caption", MAX_CAPTION_CHARACTERS))
            if parsed(text) != text:
                raise ValueError(
                    "a table would read this caption as a list or an object; reword it"
                )
            if not _is_read_back(text):
                raise ValueError(f"a table would read {text} as a spreadsheet's error; reword it")
        except ValueError as error:
            raise DataError(f"Not saved: {error}.") from None
        if text:
            captions.setdefault(text, Sentence(text, caption.origin))
    return Label(tuple(captions.values()), label.changed, label.skipped and not captions)


def _is_read_back(caption: str) -> bool:
    table = format_csv(["id", "caption"], [["1", caption]])
    rows = text_rows(table, Header({"id": (), "caption": ()}), Problems(Path()))
    return [row.values["caption"] for row in rows] == [caption]


def merged(base: Label, ours: Label, theirs: Label) -> Label:
    """Of two edits of `base`: what either added stays, and what either removed goes."""
    if theirs == base:
        return ours
    removed = set(base.texts) - set(ours.texts)
    kept = [caption for caption in theirs.captions if caption.text not in removed]
    added = [caption for caption in ours.captions if caption.text not in base.texts + theirs.texts]
    changed = ours.changed if (theirs.changed, theirs.texts) == (base.changed, base.texts) else None
    skipped = ours.skipped if theirs.skipped == base.skipped else theirs.skipped
    captions = (*kept, *added)
    return Label(captions, theirs.changed if changed is None else changed, skipped and not captions)
