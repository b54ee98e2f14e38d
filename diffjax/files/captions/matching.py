"""Any system's predictions and references, matched by id."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from diffjax.errors import DataError, SettingsError
from diffjax.files.captions.markers import marker_warnings, without_markers
from diffjax.files.captions.sources import Captions, CaptionSource, read_captions
from diffjax.files.columns import parse_columns, plain
from diffjax.files.problems import listed, printable, quoted, some
from diffjax.records import Change, Facts

_COLUMNS = ("id", "prediction", "reference", "caption", "before", "after", "changed")
_ID = re.compile("(?:image|img|pair|u)?id|image|filename")
_WHOLE_NUMBER = re.compile(r"0*(\d+?)(?:\.0+)?")
# CLEVR-Change writes 000001.png_n for the unchanged twin of 000001.png.
_FILE_ENDING = re.compile(r"\.(?:png|jpe?g|gif|tiff?|webp|bmp|heic|npy)(?=$|_)", re.IGNORECASE)


@dataclass(frozen=True)
class Matched:
    """One item for each id, in the order of the references."""

    ids: list[str]
    predictions: list[str]
    references: list[tuple[str, ...]]
    warnings: list[str]
    changes: dict[str, Change] = field(default_factory=dict)  # by id, where the references say
    facts: Facts = field(default_factory=dict)  # of all the references, predicted or not


def read_matched(
    predictions: CaptionSource,
    references: CaptionSource,
    *,
    only_predicted: bool = False,
    by_order: bool = False,
    columns: str = "",
    encoding: str = "",
    facts: str | Sequence[str] = "",
) -> Matched:
    """Raises one DataError that names every missing, extra or conflicting id."""
    chosen = parse_columns(columns, _COLUMNS)
    if twice := [c for c, names in chosen.items() if names[1:] and c not in ("id", "reference")]:
        raise SettingsError(f"--columns names {twice[0]} twice; choose one column.")
    said = read_captions(predictions, "prediction", chosen, encoding, by_order)
    truth = read_captions(references, "reference", chosen, encoding, by_order, facts)
    seen = {plain(name) for name in (*said.columns, *truth.columns)}
    for name in (*chosen.get("id", ()), *chosen.get("caption", ())):
        if plain(name) not in seen:
            raise DataError(f"Neither file has the column {quoted(name)} that --columns names.")
    warnings = list(dict.fromkeys(said.warnings + truth.warnings))
    one_file = _is_one_file(predictions, references)
    if one_file:
        warnings += _check_roles(said, truth)

    if said.has_ids and truth.has_ids:
        renamed = _respelled(said.by_id, truth.by_id, warnings)
    else:
        renamed = _in_order(said, truth, allowed=by_order or one_file)
    by_id = {renamed.get(id_, id_): entries for id_, entries in said.by_id.items()}
    ids = [id_ for id_ in truth.by_id if id_ in by_id or not only_predicted]
    _check_ids(by_id, ids, f"The ids in {said.name} do not match those in {truth.name}")
    if left_out := len(truth.by_id) - len(ids):
        warnings.append(
            f"{left_out:,} of the {len(truth.by_id):,} ids in {truth.name} have no prediction, "
            "and were left out."
        )
    if repeated := [id_ for id_, entries in by_id.items() if len(entries) > 1]:
        warnings.append(f"Predictions repeated in {said.name} count once: {_count_ids(repeated)}.")

    captions = [by_id[id_][0][1] for id_ in ids]
    texts = [[text for _, text in truth.by_id[id_]] for id_ in ids]
    warnings += marker_warnings(captions, "predictions")
    warnings += marker_warnings([text for group in texts for text in group], "references")
    return Matched(
        ids=ids,
        predictions=list(map(without_markers, captions)),
        references=[tuple(map(without_markers, group)) for group in texts],
        warnings=warnings,
        changes=truth.changes,
        facts=truth.facts,
    )


def _is_one_file(first: CaptionSource, second: CaptionSource) -> bool:
    if isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike):
        return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
    return first is second


def _check_roles(said: Captions, truth: Captions) -> list[str]:
    """A file is scored against itself only where it holds nothing else that could be meant."""
    shared = said.used & truth.used
    others = [
        name for name in said.columns if name not in shared and not _ID.fullmatch(plain(name))
    ]
    if shared and others:
        raise DataError(
            f"In {said.name}, {quoted(min(shared))} would be both prediction and reference. Its "
            f"columns are {some([quoted(name) for name in said.columns], 12)}; say which is which "
            "with --columns=prediction:NAME,reference:NAME."
        )
    if shared or (not said.used and said.by_id == truth.by_id):
        return [f"The captions of {said.name} are both the predictions and the references."]
    return []


def _check_ids(by_id: dict[str, list[tuple[str, str]]], ids: list[str], heading: str) -> None:
    faults, known = [], set(ids)
    remedy = "Give one prediction for each id in the references"
    if missing := [id_ for id_ in ids if not by_id.get(id_)]:
        faults.append(f"missing, with references but no prediction: {_count_ids(missing)}")
    if extra := [id_ for id_ in by_id if id_ not in known]:
        faults.append(f"extra, with a prediction but no references: {_count_ids(extra)}")
        remedy += ", and check that both are of the same split"
    elif missing:
        remedy += ", or add --only_predicted to score just the predicted ids"
    if conflicts := [
        f"{id_} ({some([place for place, _ in entries], 3)})"
        for id_, entries in by_id.items()
        if len({caption for _, caption in entries}) > 1
    ]:
        faults.append(f"repeated, with different predictions: {_count_ids(conflicts)}")
    if faults:
        raise DataError(f"{heading}:\n{listed(faults)}\n{remedy}.")


def _count_ids(ids: Sequence[str]) -> str:
    return f"{len(ids):,} {'id' if len(ids) == 1 else 'ids'} ({some(ids, 20)})"


def _in_order(said: Captions, truth: Captions, allowed: bool) -> dict[str, str]:
    name = truth.name if said.has_ids else said.name
    if not allowed:
        raise DataError(
            f"There are no ids in {name}. Name their column with --columns=id:NAME, or, if both "
            "files are in the same order, add --by_order."
        )
    if len(said.by_id) != len(truth.by_id):
        raise DataError(
            f"There are no ids in {name}, and {len(said.by_id):,} predictions cannot be matched "
            f"by order to the references of {len(truth.by_id):,} pairs. A blank line counts as an "
            "empty caption."
        )
    return dict(zip(said.by_id, truth.by_id, strict=True))


def _respelled(said: Collection[str], truth: Collection[str], notes: list[str]) -> dict[str, str]:
    """The references' id for each prediction's that is written otherwise, if only one fits."""
    numbers = _only_pairings(said, truth, _number)
    files = _only_pairings(said, truth, _stem)
    for old, new in _only_pairings(said, truth, lambda id_: _stem(_file_name(id_))).items():
        if old == _file_name(old) or new == _file_name(new):  # train/1.png is not test/1.png
            files[old] = new
    if loose := [(old, new) for old, new in files.items() if old not in numbers]:
        old, new = map(printable, loose[0])
        notes.append(f"{len(loose):,} ids were matched as file names, such as {old} with {new}.")
    return files | numbers


def _only_pairings(
    said: Collection[str], truth: Collection[str], key: Callable[[str], str]
) -> dict[str, str]:
    spellings: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, ids in enumerate((said, truth)):
        for id_ in ids:
            spellings[key(id_)][side].append(id_)
    return {a[0]: b[0] for a, b in spellings.values() if len(a) == len(b) == 1 and a != b}


def _number(id_: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0."""
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(id_)) else id_


def _stem(id_: str) -> str:
    first, mark, rest = _FILE_ENDING.sub("", id_).partition("_")
    return _number(first) + mark + rest


def _file_name(id_: str) -> str:
    return re.split(r"[/\\]", id_)[-1]
