"""What the readers of published data sets share: finding files, and checking their records."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from diffjax.datasets.fields import as_captions, as_split
from diffjax.errors import DataError
from diffjax.files.json_files import read_json
from diffjax.files.problems import Problems, quoted, some
from diffjax.records import SPLITS, Dataset, Pair

T = TypeVar("T")


class DataFolder:
    """A published data set's folder. It notes what is absent, for the data set's warnings."""

    def __init__(self, path: Path) -> None:
        if not os.path.isdir(path):  # noqa: PTH112 (pathlib raises on an overlong name)
            what = "is a file" if os.path.lexists(path) else "does not exist"
            raise DataError(f"{path} {what}; --data should name the data set's folder")
        self.path = path
        self.notes: list[str] = []

    def optional_file(self, *names: str) -> Path | None:
        """The first of these annotation files that exists, plain or gzipped."""
        candidates = (self.path / f"{name}{suffix}" for name in names for suffix in ("", ".gz"))
        return next((path for path in candidates if path.is_file()), None)

    def file(self, *names: str) -> Path:
        if path := self.optional_file(*names):
            return path
        raise DataError(
            f"{self.path} has no {' or '.join(names)}; --data should name the folder into which "
            "the data set's annotations and images were unpacked"
        )

    def images(self, *names: str, advice: str = "") -> Path:
        """The first of these folders that exists, or else the first name."""
        for name in names:
            if (folder := self.path / name).is_dir():
                doubled = folder / name  # archives often unpack into a folder of their own name
                return (doubled if doubled.is_dir() else folder).absolute()
        looked_for = " or ".join(f"{name}/" for name in names)
        self.notes.append(f"{self.path} has no image folder {looked_for}{advice}")
        return (self.path / names[0]).absolute()

    def scene_captions(
        self, scenes: Mapping[str, Sequence[int]], *names: str
    ) -> dict[int, tuple[str, ...]]:
        """Without the file, `inspect` can still count."""
        path = self.optional_file(*names)
        if path is None:
            absent = " or ".join(names)
            self.notes.append(f"{self.path} has no {absent}, so those pairs have no captions")
            return {}
        captions = dict(parse_entries(path, read_json(path), _parse_scene_captions))
        wanted = {scene for numbers in scenes.values() for scene in numbers}
        if missing := sorted(wanted - captions.keys()):
            self.notes.append(f"{path} has nothing for {len(missing):,} scenes: {some(missing)}")
        if unused := sorted(captions.keys() - wanted):
            self.notes.append(f"{len(unused):,} scenes of {path} are in no split: {some(unused)}")
        return captions

    def dataset(
        self, name: str, rows: Mapping[str, Sequence[Pair]], grammar: str | None = None
    ) -> Dataset:
        """One pair for each id of a split, holding the captions of all its rows."""
        splits: dict[str, list[Pair]] = {}
        notes = list(self.notes)
        earlier: set[str] = set()
        for split in SPLITS:
            by_id: dict[str, list[Pair]] = {}
            for row in rows[split]:
                by_id.setdefault(row.id, []).append(row)
            splits[split] = [_merged(same, split) for same in by_id.values()]
            if repeats := len(rows[split]) - len(by_id):
                notes.append(
                    f"{split}: {repeats:,} rows repeat an id, and were merged into its pair"
                )
            if shared := sorted(earlier & by_id.keys()):
                notes.append(
                    f"{split}: {len(shared):,} ids are in another split too: {some(shared)}"
                )
            earlier.update(by_id)
        return Dataset(name, splits, warnings=tuple(notes), grammar=grammar)


def parse_records(path: Path, records: Any, parse: Callable[[dict[str, Any]], T]) -> list[T]:
    """`parse` applied to each object of a JSON list."""
    if not isinstance(records, list):
        raise DataError(f"{path} should hold a list of objects; use the data set's own file")
    return _parse_each(path, "item", enumerate(records, 1), lambda _, item: parse(as_object(item)))


def parse_entries(path: Path, entries: Any, parse: Callable[[str, Any], T]) -> list[T]:
    """`parse` applied to each key and value of a JSON object."""
    if not isinstance(entries, dict):
        raise DataError(f"{path} should hold one JSON object; use the data set's own file")
    return _parse_each(path, "key", entries.items(), parse)


def _parse_each(
    path: Path, unit: str, items: Iterable[tuple[Any, Any]], parse: Callable[[Any, Any], T]
) -> list[T]:
    """Raises all faults together."""
    problems, parsed = Problems(path), []
    for key, value in items:
        place = f"{unit} {quoted(key)}"
        try:
            parsed.append(parse(key, value))
        except KeyError as error:
            problems.add(place, f"{error} is missing; check that this is the data set's own file")
        except ValueError as error:
            problems.add(place, str(error))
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


def _parse_scene_captions(name: str, captions: Any) -> tuple[int, tuple[str, ...]]:
    return scene_number(name), as_captions(captions)


def _merged(rows: Sequence[Pair], split: str) -> Pair:
    first = rows[0]
    if any((row.before, row.after) != (first.before, first.after) for row in rows):
        raise DataError(
            f"the annotations of {split} give the id {quoted(first.id)} to different images "
            f"(first {first.before}); give each pair its own id"
        )
    return replace(first, captions=tuple(caption for row in rows for caption in row.captions))
