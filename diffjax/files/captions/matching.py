"""Any system's predictions and references, matched by id."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from diffjax.errors import DataError, SettingsError
from diffjax.files.captions.authors import NO_REFERENCES
from diffjax.files.captions.ids import by_file_names, respelled
from diffjax.files.captions.markers import marker_warnings, without_markers
from diffjax.files.captions.sources import CaptionReader, Captions, CaptionSource
from diffjax.files.columns import parse_columns, plain
from diffjax.files.problems import listed, quoted, some
from diffjax.records import Change, Facts

_COLUMNS = ("id", "prediction", "reference", "caption", "before", "after", "changed")
_ID = re.compile("(?:image|img|pair|u)?id|image|filename")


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
    only_referenced: bool = False,
    by_order: bool = False,
    by_file_name: bool = False,
    columns: str = "",
    encoding: str = "",
    facts: str | Sequence[str] = "",
) -> Matched:
    """Raises one DataError that names every missing, extra or conflicting id.

    `only_referenced` leaves out the predictions of other ids.
    """
    chosen = parse_columns(columns, _COLUMNS)
    if twice := [c for c, names in chosen.items() if names[1:] and c not in ("id", "reference")]:
        raise SettingsError(f"--columns names {twice[0]} twice; choose one column.")
    said = CaptionReader(predictions, "prediction", chosen, encoding, by_order).read()
    one_file = _is_one_file(predictions, references)
    taken = said.used if one_file else ()
    truth = CaptionReader(references, "reference", chosen, encoding, by_order).read(facts, taken)
    seen = {plain(name) for name in (*said.columns, *truth.columns)}
    for name in (*chosen.get("id", ()), *chosen.get("caption", ())):
        if plain(name) not in seen:
            raise DataError(f"Neither file has the column {quoted(name)} that --columns names.")
    warnings = list(dict.fromkeys(said.warnings + truth.warnings))
    if one_file:
        warnings += _check_roles(said, truth)

    if said.has_ids and truth.has_ids:
        renamed = _by_id(said, truth, by_order, by_file_name, warnings)
    else:
        renamed = _in_order(said, truth, allowed=by_order or one_file)
    by_id = {renamed.get(id_, id_): entries for id_, entries in said.by_id.items()}
    for id_ in _ids_without_references(truth, warnings):
        del truth.by_id[id_]
        by_id.pop(id_, None)
    ids = [id_ for id_ in truth.by_id if id_ in by_id or not only_predicted]
    others = [id_ for id_ in by_id if id_ not in truth.by_id]
    if only_referenced and others and by_id.keys() >= set(ids):
        by_id = {id_: by_id[id_] for id_ in ids}
        warnings.append(f"{len(others):,} predictions in {said.name} are for other pairs.")
    heading = f"The ids in {said.name} do not match those in {truth.name}"
    _check_ids(by_id, ids, heading, truth.by_id, may_skip=not only_referenced)
    if left_out := len(truth.by_id) - len(ids):
        warnings.append(
            f"{left_out:,} of the {len(truth.by_id):,} ids in {truth.name} have no prediction, "
            "and were left out."
        )
    if repeated := [id_ for id_, entries in by_id.items() if len(entries) > 1]:
        warnings.append(f"Predictions repeated in {said.name} count once: {_count_ids(repeated)}.")

    captions = [by_id[id_][0][1] for id_ in ids]
    texts = [[text for _, text in truth.by_id[id_]] for id_ in ids]
    is_copy = all(caption in own for caption, own in zip(captions, texts, strict=True))
    is_in_doubt = (said.is_guess or truth.is_guess) and said.used and _other_columns(said)
    if is_copy and is_in_doubt and not one_file:
        warnings.append(
            f"Every prediction, read from {quoted(min(said.used))}, is one of its references; "
            "--columns=prediction:NAME,reference:NAME can name other columns."
        )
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


def _ids_without_references(truth: Captions, notes: list[str]) -> list[str]:
    """Those whose every caption is a model's."""
    ids = [id_ for id_ in truth.suggested if not any(text for _, text in truth.by_id[id_])]
    if ids and not any(text for entries in truth.by_id.values() for _, text in entries):
        raise DataError(f"A model wrote every caption in {truth.name}; {NO_REFERENCES}.")
    if truth.suggested:
        notes.append(
            f"{len(truth.suggested):,} ids in {truth.name} have captions by a model, which are no "
            f"references; {len(ids):,} have no other, and were left out."
        )
    return ids


def _is_one_file(first: CaptionSource, second: CaptionSource) -> bool:
    if isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike):
        return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()
    return first is second


def _check_roles(said: Captions, truth: Captions) -> list[str]:
    """A file is scored against itself only where it holds nothing else that could be meant."""
    shared = said.used & truth.used
    columns = some([quoted(name) for name in said.columns], 12)
    remedy = (
        f"Its columns are {columns}; say which is which with "
        "--columns=prediction:NAME,reference:NAME."
    )
    if shared and _other_columns(said):
        raise DataError(
            f"In {said.name}, {quoted(min(shared))} would be both prediction and reference. "
            + remedy
        )
    if truth.is_guess and not shared and _texts(said) == _texts(truth):
        raise DataError(
            f"In {said.name}, {quoted(min(truth.used))} repeats the prediction in every row, so it "
            f"is not taken for the references. {remedy}"
        )
    if shared or (not said.used and said.by_id == truth.by_id):
        return [f"The captions of {said.name} are both the predictions and the references."]
    return []


def _other_columns(captions: Captions) -> list[str]:
    return [n for n in captions.columns if n not in captions.used and not _ID.fullmatch(plain(n))]


def _texts(captions: Captions) -> list[list[str]]:
    return [
        without_markers(text).split() for entries in captions.by_id.values() for _, text in entries
    ]


def _by_id(
    said: Captions, truth: Captions, by_order: bool, by_file_name: bool, notes: list[str]
) -> dict[str, str]:
    renamed = respelled(said.by_id, truth.by_id, by_file_name, notes)
    if by_order and not renamed and truth.by_id.keys().isdisjoint(said.by_id):
        in_order = dict(zip(said.by_id, truth.by_id, strict=False))
        fits = by_file_names(said.by_id, truth.by_id).items() <= in_order.items()
        if fits and len(said.by_id) == len(truth.by_id):
            notes.append("The two files share no id, and were matched by order.")
            return in_order
    return renamed


def _check_ids(
    by_id: dict[str, list[tuple[str, str]]],
    ids: list[str],
    heading: str,
    referenced: Collection[str],
    may_skip: bool,
) -> None:
    faults, known = [], set(ids)
    remedy = "Give one prediction for each id in the references"
    if missing := [id_ for id_ in ids if not by_id.get(id_)]:
        faults.append(f"missing, with references but no prediction: {_count_ids(missing)}")
    if extra := [id_ for id_ in by_id if id_ not in known]:
        faults.append(f"extra, with a prediction but no references: {_count_ids(extra)}")
        remedy += ", and check that both are of the same split"
        if alike := by_file_names(extra, referenced):
            remedy = (
                f"{len(alike):,} ids differ only in their folders, such as "
                f"{some(min(alike.items()))}. If those are the same images, "
                "add --by_file_name"
            )
    elif missing and may_skip:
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
