"""What the readers of published data sets share: finding files, and checking their records."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from diffjax.datasets.fields import as_captions, as_split
from diffjax.errors import DataError
from diffjax.files.json_files import read_json
from diffjax.files.problems import Problems, quoted, some
from diffjax.records import SPLITS, Pair

T = TypeVar("T")


def find_optional(folder: Path, *names: str) -> Path | None:
    """The first of these annotation files that exists, plain or gzipped."""
    if not os.path.isdir(folder):  # noqa: PTH112 (pathlib raises on an overlong name)
        what = "is a file" if os.path.lexists(folder) else "does not exist"
        raise DataError(f"{folder} {what}; --data should name the data set's folder")
    candidates = (folder / f"{name}{suffix}" for name in names for suffix in ("", ".gz"))
    return next((path for path in candidates if path.is_file()), None)


def find_file(folder: Path, *names: str) -> Path:
    path = find_optional(folder, *names)
    if path is None:
        raise DataError(
            f"{folder} has no {' or '.join(names)}; --data should name the folder into which "
            "the data set's annotations and images were unpacked"
        )
    return path


def find_images(folder: Path, *names: str) -> tuple[Path, list[str]]:
    """The first of these folders that exists; or the first name, and what was looked for."""
    for name in names:
        if (folder / name).is_dir():
            doubled = folder / name / name  # archives often unpack into a folder of their own name
            return (doubled if doubled.is_dir() else folder / name).absolute(), []
    looked_for = " or ".join(f"{name}/" for name in names)
    return (folder / names[0]).absolute(), [f"{folder} has no image folder {looked_for}"]


@contextmanager
def _recorded(problems: Problems, place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        problems.add(place, f"{error} is missing; check that this is the data set's own file")
    except ValueError as error:
        problems.add(place, str(error))


def parse_records(path: Path, records: Any, parse: Callable[[dict[str, Any]], T]) -> list[T]:
    """`parse` applied to each object of a JSON list, with all faults raised together."""
    if not isinstance(records, list):
        raise DataError(f"{path} should hold a list of objects; use the data set's own file")
    problems = Problems(path)
    parsed = []
    for number, record in enumerate(records, start=1):
        with _recorded(problems, f"item {number}"):
            parsed.append(parse(as_object(record)))
    problems.raise_if_any()
    return parsed


def parse_entries(path: Path, entries: Any, parse: Callable[[str, Any], T]) -> list[T]:
    """`parse` applied to each key and value of a JSON object, with all faults raised together."""
    if not isinstance(entries, dict):
        raise DataError(f"{path} should hold one JSON object; use the data set's own file")
    problems = Problems(path)
    parsed = []
    for key, value in entries.items():
        with _recorded(problems, f"key {quoted(key)}"):
            parsed.append(parse(key, value))
    problems.raise_if_any()
    return parsed


def as_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{quoted(value)} should be an object; use the data set's own file")
    return value


def as_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{quoted(value)} should be a list; use the data set's own file")
    return value


def scene_number(value: Any) -> int:
    """5422 from 5422, "005422.png" or "CLEVR_default_005422.png"."""
    digits = str(value).removesuffix(".png").rpartition("_")[2]
    if isinstance(value, float) or not digits.isdecimal() or len(digits) > 18:
        raise ValueError(f"{quoted(value)} is not a scene's number; use the data set's own file")
    return int(digits)


def read_scene_splits(path: Path) -> dict[str, list[int]]:
    def parse(name: str, scenes: Any) -> tuple[str, list[int]]:
        return as_split(name), [scene_number(scene) for scene in as_list(scenes)]

    found = dict(parse_entries(path, read_json(path), parse))
    return {split: found.get(split, []) for split in SPLITS}


def read_scene_captions(
    folder: Path, names: Sequence[str], scenes: Mapping[str, Sequence[int]]
) -> tuple[dict[int, tuple[str, ...]], list[str]]:
    """Each scene's captions, and notes on the gaps. Without the file, `inspect` can still count."""
    path = find_optional(folder, *names)
    if path is None:
        return {}, [f"{folder} has no {' or '.join(names)}, so those pairs have no captions"]
    entries = parse_entries(path, read_json(path), lambda k, v: (scene_number(k), as_captions(v)))
    captions = dict(entries)
    wanted = {scene for numbers in scenes.values() for scene in numbers}
    notes = []
    if absent := sorted(wanted - captions.keys()):
        notes.append(f"{path} has nothing for {len(absent):,} scenes: {some(absent)}")
    if unused := sorted(captions.keys() - wanted):
        notes.append(f"{len(unused):,} scenes of {path} are in no split: {some(unused)}")
    return captions, notes


def merge_by_id(rows: Mapping[str, Sequence[Pair]]) -> tuple[dict[str, list[Pair]], list[str]]:
    """One pair for each id of a split, holding the captions of all its rows, and notes."""
    splits: dict[str, list[Pair]] = {}
    notes = []
    earlier: set[str] = set()
    for split in SPLITS:
        by_id: dict[str, list[Pair]] = {}
        for row in rows.get(split, ()):
            by_id.setdefault(row.id, []).append(row)
        splits[split] = [_merged(same, split) for same in by_id.values()]
        if repeats := len(rows.get(split, ())) - len(by_id):
            notes.append(f"{split}: {repeats:,} rows repeat an id, and were merged into its pair")
        if shared := sorted(earlier & by_id.keys()):
            notes.append(f"{split}: {len(shared):,} ids are in another split too: {some(shared)}")
        earlier.update(by_id)
    return splits, notes


def _merged(rows: Sequence[Pair], split: str) -> Pair:
    first = rows[0]
    if len(rows) == 1:
        return first
    if any((row.before, row.after) != (first.before, first.after) for row in rows):
        raise DataError(
            f"the annotations of {split} give the id {quoted(first.id)} to different images "
            f"(first {first.before}); give each pair its own id"
        )
    return replace(first, captions=tuple(caption for row in rows for caption in row.captions))
