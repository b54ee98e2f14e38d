"""Two folders, or a table in any layout, as rows that `train` reads without a flag."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from diffjax.datasets.image_columns import SIDES
from diffjax.datasets.pairs import pairs_header
from diffjax.datasets.tasks import Task, folder_tasks, table_tasks
from diffjax.errors import DataError, SettingsError
from diffjax.files.captions.authors import OF_A_JOB
from diffjax.files.columns import APART_FROM_VERDICT, holds_a_verdict, plain
from diffjax.files.delimited import split_loosely
from diffjax.files.problems import printable, some
from diffjax.files.text import read_text
from diffjax.server.review.table_paths import TablePaths

STATUS, TIME = "diffjax_review", "diffjax_time"
MODEL_CAPTION = "model_caption"

Roles = dict[str, list[str]]
"""For "before", "caption" and so on, the table's own names of those columns."""


@dataclass
class Listing:
    names: list[str]
    tasks: list[Task]  # every cell is text
    notes: list[str] = field(default_factory=list)


def roles_of(names: Sequence[str], columns: str = "") -> Roles:
    header = pairs_header(False, (), columns, False)
    header.fit(list(names))
    return {role: [names[index] for index in found] for role, found in header.found.items()}


def folder_listing(before: Path, after: Path, paths: TablePaths) -> Listing:
    for folder in (before, after):
        if not folder.is_dir():
            raise SettingsError(f"{folder} is not a folder. Give two folders, or --data=TABLE.")
    found = folder_tasks(before.absolute(), after.absolute())
    tasks, faults = [], []
    for task in found:
        if task.images and all(map(paths.can_name, task.images)):
            tasks.append(Task({}, task.images))
        else:
            faults.append(f"{task.cells['name']} ({task.error or 'no table can hold its name'})")
    notes = [f"Left out: {some(faults, 3)}."] if faults else []
    return Listing(list(SIDES), tasks, notes)


def table_listing(table: Path, paths: TablePaths, **layout: str) -> Listing:
    """Another table than the output, with its paths made to hold from the output's folder."""
    listing = _read(table, **layout)
    for task in listing.tasks:  # the masks too
        task.cells.update({k: paths.written(f) for k, f in task.files.items() if k in task.cells})
    if _is_a_jobs_output(listing):
        # The job has put any captions of the user's own aside.
        own = {f"input_{name}": name for name in ("caption", STATUS)}
        _rename(listing, {"caption": MODEL_CAPTION, STATUS: f"model_{STATUS}"} | own)
    chosen, usual = roles_of(listing.names, layout.get("columns", "")), roles_of(listing.names)
    for role, names in chosen.items():
        if role != "image" and names != usual.get(role):
            ours = [role, *(f"{role}_{number}" for number in range(2, len(names) + 1))]
            displaced = {name: f"input_{name}" for name in (*ours, *usual.get(role, ()))}
            _rename(listing, displaced | dict(zip(names, ours, strict=True)))
    _write_paths(listing, paths)
    return listing


def output_listing(output: Path, paths: TablePaths) -> Listing:
    lines = read_text(output).strip().split("\n", 1) if output.stat().st_size < 2**16 else []
    if len(lines) == 1:  # as after the only label is undone
        names = list(filter(None, split_loosely(lines[0], ",")))
        if not names or all(side in roles_of(names) for side in SIDES):
            return Listing(names or list(SIDES), [])
    listing = _read(output)
    if _is_a_jobs_output(listing):
        raise DataError(
            f"{output} holds a model's captions, which must not pass for a person's. Give it as "
            "--data, and name a new --output."
        )
    if not all(side in roles_of(listing.names) for side in SIDES):
        _write_paths(listing, paths)
    return listing


def joined(table: Listing, other: Listing, paths: TablePaths) -> Listing:
    """With the rows of the pairs that only `other` has."""
    known = {paths.pair_id(task.images) for task in table.tasks}
    new = [task for task in other.tasks if task.images and paths.pair_id(task.images) not in known]
    if not new:
        return table
    added, ours = Listing(other.names, new), roles_of(table.names)
    for role, names in roles_of(other.names).items():
        _rename(added, dict(zip(names, ours.get(role, ()), strict=False)))
    return Listing(list(dict.fromkeys(table.names + added.names)), table.tasks + added.tasks)


def _read(table: Path, **layout: str) -> Listing:
    tasks = table_tasks(table, **layout)
    # Such a row could not be written back.
    if torn := [task.error for task in tasks if not task.cells]:
        raise DataError(f"{table}, {some(torn, 3)}")
    for task in tasks:
        task.cells.update({k: _text(v) for k, v in task.cells.items() if not isinstance(v, str)})
    faults = [task.error for task in tasks if task.error]
    notes = [f"Not shown from {printable(table.name)}: {some(faults, 3)}."] if faults else []
    listing = Listing(list({name: None for task in tasks for name in task.cells}), tasks, notes)
    if holds_a_verdict(listing.names):
        _rename(listing, APART_FROM_VERDICT)
    return listing


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _is_a_jobs_output(listing: Listing) -> bool:
    """Our copy of one keeps its columns, but has `model_caption` beside the job's verdict."""
    has_its_caption = ("caption", APART_FROM_VERDICT["changed"]) in pairwise(listing.names)
    is_ours = STATUS in listing.names and not has_its_caption
    return set(map(plain, listing.names)) >= OF_A_JOB and not is_ours


def _rename(listing: Listing, new: dict[str, str]) -> None:
    listing.names = [new.get(name, name) for name in listing.names]
    listing.tasks = [
        task._replace(cells={new.get(name, name): cell for name, cell in task.cells.items()})
        for task in listing.tasks
    ]


def _write_paths(listing: Listing, paths: TablePaths) -> None:
    roles = roles_of(listing.names)
    columns = [roles.get(side, [side])[0] for side in SIDES]
    listing.names += [name for name in columns if name not in listing.names]
    for task in listing.tasks:
        task.cells.update(zip(columns, map(paths.written, task.images), strict=False))
