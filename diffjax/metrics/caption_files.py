"""Any system's predictions and references, read from files or from memory and matched by id."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.files.json_files import is_json_lines, parse_json
from diffjax.files.problems import Problems, listed, printable, quoted, some
from diffjax.files.tables import iterate_rows
from diffjax.files.text import read_text

CaptionSource = str | os.PathLike[str] | Mapping[Any, Any] | Sequence[Mapping[str, Any]]

MAX_CAPTION_CHARACTERS = 10_000  # ROUGE-L and METEOR take quadratic time
_ID_COLUMN = {"image_id": ("id", "img_id", "uid", "pair_id", "image", "filename")}
_CAPTION_COLUMN = {"caption": ("captions", "text", "sentence", "sentences", "sents")}
# One table may hold both; then each role takes the column that bears its name.
_ROLE_COLUMNS = {"prediction": ("predictions", "hypothesis"), "reference": ("references",)}
_WHOLE_NUMBER = re.compile(r"0*(\d+?)(?:\.0+)?")

_Entry = tuple[str, Any, Any]  # place, id, caption or captions


@dataclass(frozen=True)
class Matched:
    """One item for each id, in the order of the references."""

    ids: list[str]
    predictions: list[str]
    references: list[tuple[str, ...]]
    warnings: list[str]


@dataclass(frozen=True)
class _Captions:
    name: str
    by_id: dict[str, list[tuple[str, str]]]  # id -> (place, caption)


def read_matched(predictions: CaptionSource, references: CaptionSource) -> Matched:
    """Raises one DataError that names every missing, extra or conflicting id."""
    said, truth = _read(predictions, "prediction"), _read(references, "reference")
    by_id = _with_reference_ids(said.by_id, truth.by_id)
    faults = []
    if missing := [id_ for id_ in truth.by_id if not by_id.get(id_)]:
        faults.append(f"missing, with references but no prediction: {_count_ids(missing)}")
    if extra := [id_ for id_ in by_id if id_ not in truth.by_id]:
        faults.append(f"extra, with a prediction but no references: {_count_ids(extra)}")
    repeated = {id_: entries for id_, entries in by_id.items() if len(entries) > 1}
    if conflicts := [
        f"{id_} ({some([place for place, _ in entries], 3)})"
        for id_, entries in repeated.items()
        if len({caption for _, caption in entries}) > 1
    ]:
        faults.append(f"repeated, with different predictions: {_count_ids(conflicts)}")
    if faults:
        raise DataError(
            f"The ids in {said.name} do not match those in {truth.name}:\n{listed(faults)}\n"
            "Give one prediction for each id in the references, and check that both are of the "
            "same split."
        )
    repeats = f"Predictions repeated in {said.name} count once: {_count_ids(list(repeated))}."
    return Matched(
        ids=list(truth.by_id),
        predictions=[by_id[id_][0][1] for id_ in truth.by_id],
        references=[tuple(text for _, text in entries) for entries in truth.by_id.values()],
        warnings=[repeats] if repeated else [],
    )


def _count_ids(ids: Sequence[str]) -> str:
    return f"{len(ids):,} {'id' if len(ids) == 1 else 'ids'} ({some(ids, 20)})"


def _with_reference_ids(predictions: dict[str, Any], references: Iterable[str]) -> dict[str, Any]:
    """Spreadsheets turn 007 into 7 or 7.0; such ids match where only one pairing is possible."""
    spellings: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, ids in enumerate((predictions, references)):
        for id_ in ids:
            if number := _WHOLE_NUMBER.fullmatch(id_):
                spellings[number[1]][side].append(id_)
    renamed = {old[0]: new[0] for old, new in spellings.values() if len(old) == len(new) == 1}
    return {renamed.get(id_, id_): entries for id_, entries in predictions.items()}


def _read(source: CaptionSource, role: str) -> _Captions:
    if isinstance(source, str | os.PathLike):
        problems = Problems(Path(source))
        entries = _file_entries(problems, role)
    else:
        problems = Problems(Path(f"the {role}s"))
        entries = _value_entries(source, problems)
    by_id: dict[str, list[tuple[str, str]]] = {}
    for place, raw_id, value in entries:
        try:
            by_id.setdefault(_id_text(raw_id), []).extend((place, t) for t in _texts(value))
        except DataError as error:
            problems.add(place, str(error))
    problems.raise_if_any()
    if not by_id:
        raise DataError(f"There are no captions in {problems.path}; add image_id and caption rows.")
    return _Captions(printable(problems.path), by_id)


def _file_entries(problems: Problems, role: str) -> Iterator[_Entry]:
    text = read_text(problems.path)
    if text.lstrip().startswith("{") and not is_json_lines(text):
        yield from _value_entries(parse_json(text, problems.path), problems)
        return
    for row in iterate_rows(problems, _ID_COLUMN, _CAPTION_COLUMN | {role: _ROLE_COLUMNS[role]}):
        column = role if role in row.values else "caption"
        if column not in row.values:
            raise DataError(
                f"{problems.path}, {row.place}: there is no 'caption' or {role!r}; "
                "name the columns image_id, caption"
            )
        yield row.place, row.values["image_id"], row.values[column]


def _value_entries(value: Any, problems: Problems) -> Iterator[_Entry]:
    """From COCO's references or results, or from {id: caption or captions}."""
    if isinstance(value, Mapping):
        if "image_id" in value or {"id", "caption"} <= value.keys():  # JSON Lines of one line
            value = [value]
        elif lists := [k for k in ("annotations", "predictions", "results") if k in value]:
            value = value[lists[0]]
    if isinstance(value, Mapping):
        yield from ((f"id {quoted(key)}", key, captions) for key, captions in value.items())
        return
    if not isinstance(value, list | tuple):
        raise DataError(f"{problems.path}: expected a list of captions, not {quoted(value)}")
    for number, item in enumerate(value, start=1):
        if isinstance(item, Mapping) and "caption" in item:
            yield f"item {number}", item.get("image_id", item.get("id")), item["caption"]
        else:
            problems.add(f"item {number}", f"{quoted(item)} should have image_id and caption")


def _id_text(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool) and value == value:
        return str(value).removesuffix(".0")
    if isinstance(value, str) and value.strip():
        return value.strip()
    raise DataError(f"the id is {quoted(value)}; write a number or a text as image_id")


def _texts(value: Any) -> list[str]:
    return [_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _text(item: Any) -> str:
    text = item.get("caption") if isinstance(item, Mapping) else item
    if not isinstance(text, str):
        raise DataError(f'the caption is {quoted(text)}; write text, or "" for an empty one')
    if len(text) > MAX_CAPTION_CHARACTERS:
        raise DataError(
            f"a caption has {len(text):,} characters; shorten it to {MAX_CAPTION_CHARACTERS:,}"
        )
    return text
