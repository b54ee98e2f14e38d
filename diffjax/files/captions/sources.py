"""One side of a scoring, predictions or references, read from a file or from memory."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.files.captions import column_names as known
from diffjax.files.captions.authors import is_by_a_model
from diffjax.files.captions.cells import MAX_CAPTION_CHARACTERS, CaptionCells, Words
from diffjax.files.captions.changed_column import ChangedColumn
from diffjax.files.captions.fact_columns import FactColumns
from diffjax.files.columns import Columns, Header, plain
from diffjax.files.json_files import is_json_lines, parse_json
from diffjax.files.paths import image_cells, tidy_path
from diffjax.files.problems import Problems, printable, quoted, some
from diffjax.files.tables import Row, binary_rows, object_rows, text_rows
from diffjax.files.text import read_text, split_lines
from diffjax.records import Change, Facts
from diffjax.text.tokenizer import has_unspaced_script

CaptionSource = str | os.PathLike[str] | Mapping[Any, Any] | Sequence[Any]

_ROLES = {
    "prediction": (
        "predictions|hypothesis",
        "(?:pred|predict|predicted|generated|candidate)(?:caption|text)?s?|hypotheses|hyps?",
    ),
    "reference": (
        "references",
        "(?:ref|reference|gt|groundtruth|gold|true)(?:caption|text|answer)?s?",
    ),
}
# What serves where no column bears the role's name.
_OUTPUTS = "output|response|answer|result"
_CAPTIONS = {
    "prediction": (
        "captions|text|sentences?|sents",
        f"description|{_OUTPUTS}",
        "descriptions|texts|changecaptions?",
    ),
    "reference": (
        "captions|text|sentences?|sents",
        "description",
        *known.CAPTION[1:],
        "target|label",
        "targets|labels|solution",
    ),
}
_CLEAR = re.compile(r"(?:(?:change)?captions?|sentences?|sents)\d*")
_IDS = ("id", "imgid|uid|pairid", "image|filename")
_NAMES = ("imagename|imagepath|imagefile|file|img", "questionid|key", "name")  # ids of last resort
_WRAPPERS = ("annotations", "predictions", "results", "images", "pairs", "data")
_ID_THEN_CAPTION = re.compile(r"[^\s,;|]*\d[^\s,;|]*[,;|]|\S+\t")


@dataclass
class Captions:
    name: str
    by_id: dict[str, list[tuple[str, str]]]  # id -> (place, caption)
    has_ids: bool  # otherwise the rows are numbered from 1
    columns: Sequence[str]  # all of the file's, where it has any
    used: set[str]  # those that the captions came from
    changes: dict[str, Change] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    facts: Facts = field(default_factory=dict)
    is_guess: bool = False  # neither the user nor the role's own name chose the `used` columns
    suggested: set[str] = field(default_factory=set)  # the ids that had references by a model


class CaptionReader:
    """`role` is "prediction" or "reference", and `chosen` holds the user's names for columns."""

    def __init__(
        self, source: CaptionSource, role: str, chosen: Columns, encoding: str, by_order: bool
    ) -> None:
        self._source, self._role, self._encoding, self._by_order = source, role, encoding, by_order
        path = source if isinstance(source, str | os.PathLike) else f"the {role}s"
        self._problems = Problems(Path(os.path.expanduser(path)))  # noqa: PTH111 (never raises)
        # Two files seldom name their ids alike, so the user's name only comes first.
        self._ids = (*map(plain, chosen.get("id", ())), "imageid")
        self._optional: dict[str, Sequence[str]] = {
            "id": (*self._ids, *_IDS),
            "caption": (*map(plain, chosen.get("caption", ())), "caption", *_CAPTIONS[role]),
            "before": known.BEFORE,
            "after": known.AFTER,
            "name": _NAMES,
            "images": (),
            "changed": known.CHANGED,
        }
        own = ("reference", "before", "after", "changed") if role == "reference" else (role,)
        self._header = Header(
            {role: _ROLES[role]},
            self._optional,
            chosen={column: chosen[column] for column in own if column in chosen},
            stand_ins={"caption": [role], "before": [], "after": [], "name": ["id"]},
            checked=("changed",),
            prose=(role, "caption"),
            numbered=(role, "caption") if role == "reference" else (),
        )
        self._cells = CaptionCells()
        self._id_of_images: dict[str, str] = {}
        self._named = set(map(plain, chosen.get("caption", ())))
        self._spoken_for = {plain(name) for names in chosen.values() for name in names}

    def read(self, fact_columns: str | Sequence[str] = "", taken: Collection[str] = ()) -> Captions:
        """The `taken` columns serve the other role."""
        by_id: dict[str, list[tuple[str, list[Any]]]] = {}
        changed = ChangedColumn(self._problems)
        facts = FactColumns(fact_columns, self._problems)
        without_id, suggested = [], set()
        for number, row in enumerate(self._rows(), start=1):
            try:
                if not (id_ := self._id(row.values)):
                    without_id.append(row.place)
                id_ = id_ or str(number)
                self._require_one_column(row, taken)
                self._cells.asked(known.question_of(row, self._header))
                rows, column = by_id.setdefault(id_, []), self._column(row.values)
                if self._role == "reference" and is_by_a_model(row, self._header, column):
                    suggested.add(id_)
                else:
                    rows.append((row.place, self._items(row.values)))
                changed.add(id_, row.place, row.values.get("changed"))
                facts.add(id_, row)
            except ValueError as error:
                self._problems.add(row.place, str(error))
        if without_id and len(without_id) < number:
            for place in without_id:
                self._problems.add(place, "there is no id, though other rows have one; add it")
        names, used = self._header.names, self._used()
        phrases = facts.phrases(list(used)) if by_id else {}
        changes = changed.changes() if self._role == "reference" else {}
        self._problems.raise_if_any()
        name = printable(self._problems.path)
        if not by_id:
            raise DataError(f"There are no captions in {name}; add image_id and caption rows.")
        notes = self._cells.settle(one_each=self._role == "prediction")
        if self._role == "reference" and "reference" not in self._header.found:
            notes += known.vague_caption_notes(self._header)
        texts = {
            id_: [(place, text) for place, items in rows for text in self._cells.texts(items)]
            for id_, rows in by_id.items()
        }
        warnings = [f"{name}: {note}." for note in notes] + self._problems.warnings()
        about = changes, warnings, phrases, self._is_guess(), suggested
        return Captions(name, texts, not without_id, names, used, *about)

    def _used(self) -> set[str]:
        names, found = self._header.names, self._header.found
        return {names[index] for index in found.get(self._role) or found.get("caption", [])}

    def _is_guess(self) -> bool:
        is_named = not self._named.isdisjoint(map(plain, self._used()))
        return "caption" in self._header.found and not (
            self._role in self._header.found or is_named
        )

    def _require_one_column(self, row: Row, taken: Collection[str]) -> None:
        """Logs hold the question, the answer and the truth, under names that could mean any."""
        if not row.cells or not self._is_guess():
            return
        own, patterns = min(self._used()), "|".join(_CAPTIONS[self._role])
        if _CLEAR.fullmatch(plain(own)):
            patterns = _OUTPUTS if self._role == "prediction" else "(?!)"
        read = {self._header.names[i] for found in self._header.found.values() for i in found}
        settled = self._spoken_for | set(map(plain, (*read, *taken)))
        rivals = [
            quoted(name)
            for name, cell in row.cells
            if plain(name) not in settled and re.fullmatch(patterns, plain(name))
            if _holds_sentences(cell) and cell != dict(row.cells)[own]
        ]
        if rivals:
            raise DataError(
                f"In {printable(self._problems.path)}, each of {some([quoted(own), *rivals])} "
                f"could hold the {self._role}s; say which is which with "
                "--columns=prediction:NAME,reference:NAME."
            )

    def _rows(self) -> Iterator[Row]:
        if not isinstance(self._source, str | os.PathLike):
            return self._value_rows(self._source)
        path = self._problems.path
        if rows := binary_rows(self._header, self._problems):
            return rows
        text = read_text(path, self._encoding)
        is_json = re.match(r'\s*(\{|\[\s*["{[\]])', text) or path.suffix.lower() == ".json"
        if is_json and not is_json_lines(text, path):
            return self._value_rows(parse_json(text, path))
        return self._table_rows(text)

    def _table_rows(self, text: str) -> Iterator[Row]:
        """A table, or, where no line is a header, one caption a line."""
        try:
            yield from text_rows(text, self._header, self._problems)
            return
        except DataError as error:
            has_header = not self._header.missing() or {"id", "name"} & self._header.found.keys()
            if has_header or self._problems.found or not text.strip():
                raise
            lines = split_lines(text.removesuffix("\n"), self._problems.path)
            if all(_ID_THEN_CAPTION.match(line) for line in lines if line):
                raise DataError(f"{error}, or add the header image_id, caption") from None
            if not self._by_order:
                raise DataError(
                    f"{error}. If the file has no ids, only one caption a line, add --by_order"
                ) from None
        for number, line in enumerate(lines, start=1):
            yield Row(f"line {number}", {"line": line.strip()})

    def _value_rows(self, value: Any) -> Iterator[Row]:
        value = self._unwrapped(value)
        if isinstance(value, Mapping):
            unit, items = "id", [(quoted(key), item) for key, item in value.items()]
            ids = [{"id": key} for key in value]
        elif isinstance(value, list | tuple):
            unit, items = "item", [(str(n), item) for n, item in enumerate(value, start=1)]
            ids = [{}] * len(items)
        else:
            raise DataError(f"{self._problems.path}: expected captions, not {quoted(value)}")
        for (key, item), id_ in zip(items, ids, strict=True):
            if isinstance(item, Mapping):
                for row in object_rows(unit, [(key, item)], self._header, self._problems):
                    yield Row(row.place, row.values | id_, row.cells)
            else:
                yield Row(f"{unit} {key}", {"line": item} | id_)

    def _unwrapped(self, value: Any) -> Any:
        """The rows inside COCO's, Karpathy's and similar objects."""
        if not isinstance(value, Mapping):
            return value
        if "image_id" in value or {"id", "caption"} <= value.keys():  # JSON Lines of one line
            return [value]
        own = "|".join([self._role, *_ROLES[self._role]])
        keys = [key for key in value if re.fullmatch(own, plain(key))] + list(_WRAPPERS)
        key = next((k for k in keys if isinstance(value.get(k), Mapping | list | tuple)), None)
        if key == "images":  # its imgid only counts the images
            self._optional["id"] = (*self._ids, "filename", *_IDS)
        return value if key is None else value[key]

    def _id(self, values: Mapping[str, Any]) -> str:
        """A table of pairs gives the ids that training gives. Empty where there is none."""
        images: Any = [values.get("before"), values.get("after")]
        id_ = values.get("id")
        if isinstance(id_, list):
            images, id_ = id_, None
        elif not any(images) and values.keys().isdisjoint(("id", "name")):
            images = values.get("images")
        images = image_cells(images)
        if not (
            isinstance(images, list) and images and all(i and isinstance(i, str) for i in images)
        ):
            return next((_id_text(values[key]) for key in ("id", "name") if key in values), "")
        name = "|".join(tidy_path(str(image)) for image in images)
        if id_ in (None, ""):
            return self._id_of_images.get(name, name)
        self._id_of_images.setdefault(name, _id_text(id_))
        return _id_text(id_)

    def _column(self, values: Mapping[str, Any]) -> str:
        return next(column for column in (self._role, "caption", "line") if column in values)

    def _items(self, values: Mapping[str, Any]) -> list[Any]:
        column = self._column(values)
        cells = values[column] if column in self._header.numbered else [values[column]]
        filled = [cell for cell in cells if cell not in (None, "")] or cells[:1]
        return [_checked(item) for cell in filled for item in self._cells.read(cell)]


def _holds_sentences(cell: Any) -> bool:
    if isinstance(cell, Mapping | list):
        return any(map(_holds_sentences, cell.values() if isinstance(cell, Mapping) else cell))
    return isinstance(cell, str) and (len(cell.split()) > 1 or has_unspaced_script(cell))


def _id_text(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool) and value == value:
        return str(value).removesuffix(".0")
    if isinstance(value, str) and value.strip():
        return value.strip()
    raise ValueError(f"the id is {quoted(value)}; write a number or a text as image_id")


def _checked(text: Any) -> str | Words:
    if not isinstance(text, str | Words):
        raise ValueError(f'the caption is {quoted(text)}; write text, or "" for an empty one')
    if len(text) > MAX_CAPTION_CHARACTERS:
        raise ValueError(
            f"a caption has {len(text):,} characters; shorten it to {MAX_CAPTION_CHARACTERS:,}"
        )
    return text
