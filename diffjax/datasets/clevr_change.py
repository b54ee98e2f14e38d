"""CLEVR-Change (Park, Darrell and Rohrbach, 2019): rendered scenes with one of five changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.datasets.annotations import (
    DataFolder,
    as_list,
    as_object,
    parse_entries,
    read_scene_splits,
    scene_number,
)
from diffjax.datasets.clevr_change_scores import BENCHMARK
from diffjax.datasets.config import PublishedConfig, required
from diffjax.datasets.distractors import DistractorsConfig
from diffjax.datasets.published import Benchmark
from diffjax.datasets.recipes import DIFF_FAMILY, size
from diffjax.errors import DataError
from diffjax.files.json_files import read_json
from diffjax.files.problems import quoted
from diffjax.options import Values
from diffjax.records import CHANGE_TYPES, Box, Change, Dataset, Pair

_UNCHANGED = Change("no_change")


def read_clevr_change(folder: DataFolder, changed_only: bool) -> Dataset:
    """Each scene gives a changed pair and, unless `changed_only`, its distractor `<id>_n`."""
    scenes = read_scene_splits(folder.file("splits.json"))
    changes = _read_changes(folder)
    defaults = folder.images("images")
    captions = folder.scene_captions(scenes, "change_captions.json")
    changed = folder.images("sc_images")
    if not changed_only:
        denials = folder.scene_captions(scenes, "no_change_captions.json")
        unchanged = folder.images("nsc_images")
        if captions and not denials:
            raise DataError(
                f"{folder.path} has no no_change_captions.json with captions in it; "
                "add it, or leave out the distractors with --changed_only"
            )

    def pairs_of(scene: int) -> Iterator[Pair]:
        name = f"{scene:06d}.png"
        before, after = defaults / f"CLEVR_default_{name}", changed / f"CLEVR_semantic_{name}"
        # Both pairs show the same scene, so intervals resample them together.
        yield Pair(name, before, after, captions.get(scene, ()), name, change=changes.get(scene))
        if not changed_only:
            after = unchanged / f"CLEVR_nonsemantic_{name}"
            yield Pair(f"{name}_n", before, after, denials.get(scene, ()), name, change=_UNCHANGED)

    rows = {s: [pair for n in numbers for pair in pairs_of(n)] for s, numbers in scenes.items()}
    return folder.dataset("clevr_change", rows, grammar="clevr")


def _read_changes(folder: DataFolder) -> dict[int, Change]:
    types_path = folder.optional_file("type_mapping.json")
    if types_path is None:
        note = f"{folder.path} has no type_mapping.json: types are taken from the captions"
        folder.notes.append(note)
        return {}
    boxes: dict[int, tuple[Box | None, Box | None]] = {}
    if boxes_path := folder.optional_file("change_captions_with_bbox.json"):
        boxes = dict(parse_entries(boxes_path, read_json(boxes_path), _parse_boxes))
    else:
        note = f"{folder.path} has no change_captions_with_bbox.json: no pointing game"
        folder.notes.append(note)
    return {
        scene: Change(kind, *boxes.get(scene, (None, None)))
        for kind, numbers in parse_entries(types_path, read_json(types_path), _parse_type)
        for scene in numbers
    }


def _parse_type(kind: str, names: Any) -> tuple[str, list[int]]:
    if kind not in CHANGE_TYPES:
        raise ValueError(f"this type is unknown; the types are {', '.join(CHANGE_TYPES)}")
    return kind, [scene_number(name) for name in as_list(names)]


def _parse_boxes(name: str, entry: Any) -> tuple[int, tuple[Box | None, Box | None]]:
    entry = as_object(entry)
    return scene_number(name), (_box(entry.get("bbox_before")), _box(entry.get("bbox_after")))


def _box(value: Any) -> Box | None:
    if not value:
        return None
    numbers = as_list(value)
    if len(numbers) != 4 or not all(isinstance(n, int | float) and abs(n) < 1e9 for n in numbers):
        raise ValueError(f"{quoted(value)} is not a box; write [x, y, width, height] or null")
    x, y, width, height = map(float, numbers)
    return x, y, width, height


@dataclass(frozen=True)
class ClevrChangeConfig(DistractorsConfig, PublishedConfig):
    def load(self, path: Path | None) -> Dataset:
        return read_clevr_change(DataFolder(required(path, "clevr_change")), self.changed_only)

    def recipe(self, preset: str, model: str) -> Values:
        if preset != "paper":
            return {**size(160, 240), "batch_size": 16, "steps": 10_000}
        if model in DIFF_FAMILY:
            return {**size(320, 480), "changed_only": True}
        if model not in ("dirl", "duda", "mvam"):
            return {}
        scenes = {"by_scene": True, "batch_size": 256, "swap_distractors": True}
        recipe: Values = {"schedule": "steps", **({} if self.changed_only else scenes)}
        if model == "dirl":
            recipe |= {"dirl_weight": 0.5, "ccr_weight": 0.3, "steps": 15_000}
            recipe |= {"coordinates": True, "input_norms": False, "xavier_words": False}
        return recipe

    def benchmark(self) -> Benchmark:
        return BENCHMARK
