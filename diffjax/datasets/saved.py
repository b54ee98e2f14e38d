"""Pairs that were given in Python, as a file from which their run can go on."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from diffjax.errors import DataError, SettingsError
from diffjax.files.captions.fact_columns import parse_facts
from diffjax.files.columns import plain
from diffjax.files.json_files import read_json
from diffjax.files.problems import quoted, some
from diffjax.records import Change, Dataset, Pair

SAVED_NAME = "pairs.diffjax.json"


def saved_text(given: Dataset, folder: Path) -> str:
    """The images must be files. Those inside `folder` are named from there, so that it can move."""

    def named(path: Any) -> str | None:
        return path and str(path.relative_to(folder) if path.is_relative_to(folder) else path)

    rows = [
        {"id": pair.id, "split": split, "captions": pair.captions, "group": pair.group}
        | {name: named(getattr(pair, name)) for name in ("before", "after", "mask")}
        | {"change": pair.change and asdict(pair.change)}
        | ({"suggested": pair.suggested} if pair.suggested else {})
        for split, pairs in given.splits.items()
        for pair in pairs
    ]
    about = ("name", "provenance", "warnings", "grammar", "facts")
    return json.dumps({name: getattr(given, name) for name in about} | {"pairs": rows})


def read_saved(path: Path) -> Dataset:
    saved, folder = read_json(path, "utf-8"), path.absolute().parent
    splits: dict[str, list[Pair]] = {}
    try:
        for row in saved["pairs"]:
            pair = Pair(
                row["id"],
                folder / row["before"],
                folder / row["after"],
                tuple(row["captions"]),
                row["group"],
                change=row["change"] and _change(**row["change"]),
                mask=row["mask"] and folder / row["mask"],
                suggested=tuple(row.get("suggested", ())),
            )
            splits.setdefault(row["split"], []).append(pair)
        facts = {c: {k: tuple(v) for k, v in own.items()} for c, own in saved["facts"].items()}
        about = saved["provenance"], tuple(saved["warnings"]), saved["grammar"]
        return Dataset(saved["name"], splits, *about, facts)
    except (LookupError, TypeError, AttributeError) as error:
        raise DataError(f"{path} is damaged ({error!r}); pass the pairs as `data` again") from None


def with_facts(dataset: Dataset, facts: str) -> Dataset:
    """With just those of its fact columns."""
    own = {plain(column): phrases for column, phrases in dataset.facts.items()}
    if absent := [quoted(name) for name in parse_facts(facts) if plain(name) not in own]:
        raise SettingsError(
            f"--facts names {some(absent)}, and these pairs hold only the facts that they were "
            f"read with ({some(list(dataset.facts)) or 'none'}). Give a table that has the column, "
            'or facts="".'
        )
    return replace(dataset, facts={name: own[plain(name)] for name in parse_facts(facts)})


def _change(type: str, **boxes: Any) -> Change:
    return Change(type, **{side: box and tuple(box) for side, box in boxes.items()})
