"""CLEVR-Change (Park, Darrell and Rohrbach, 2019): rendered scenes with one of five changes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.datasets.annotations import (
    as_list,
    as_object,
    find_file,
    find_images,
    find_optional,
    merge_by_id,
    parse_entries,
    read_scene_captions,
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


def read_clevr_change(folder: Path, changed_only: bool = False) -> Dataset:
    """Each scene gives a changed pair and, unless `changed_only`, its distractor `<id>_n`."""
    scenes = read_scene_splits(find_file(folder, "splits.json"))
    changes, notes = _read_changes(folder)

    def read_side(captions_file: str, images: str) -> tuple[dict[int, tuple[str, ...]], Path]:
        captions, caption_notes = read_scene_captions(folder, [captions_file], scenes)
        image_folder, image_notes = find_images(folder, images)
        notes.extend(caption_notes + image_notes)
        return captions, image_folder

    defaults, image_notes = find_images(folder, "images")
    notes += image_notes
    changed = read_side("change_captions.json", "sc_images")
    unchanged = None if changed_only else read_side("no_change_captions.json", "nsc_images")
    if changed[0] and unchanged and not unchanged[0]:
        raise DataError(
            f"{folder} has no no_change_captions.json with captions in it; "
            "add it, or leave out the distractors with --changed_only"
        )

    def pairs_of(scene: int) -> list[Pair]:
        name = f"{scene:06d}.png"
        before = defaults / f"CLEVR_default_{name}"
        captions, images = changed
        after = images / f"CLEVR_semantic_{name}"
        # Both pairs show the same scene, so intervals resample them together.
        pairs = [
            Pair(name, before, after, captions.get(scene, ()), name, change=changes.get(scene))
        ]
        if unchanged:
            captions, images = unchanged
            after = images / f"CLEVR_nonsemantic_{name}"
            pairs.append(
                Pair(f"{name}_n", before, after, captions.get(scene, ()), name, change=_UNCHANGED)
            )
        return pairs

    rows = {s: [pair for n in numbers for pair in pairs_of(n)] for s, numbers in scenes.items()}
    splits, merge_notes = merge_by_id(rows)
    return Dataset("clevr_change", splits, warnings=(*notes, *merge_notes), grammar="clevr")


def _read_changes(folder: Path) -> tuple[dict[int, Change], list[str]]:
    types_path = find_optional(folder, "type_mapping.json")
    if types_path is None:
        return {}, [f"{folder} has no type_mapping.json: types are taken from the captions"]
    boxes: dict[int, tuple[Box | None, Box | None]] = {}
    notes = []
    if boxes_path := find_optional(folder, "change_captions_with_bbox.json"):
        boxes = dict(parse_entries(boxes_path, read_json(boxes_path), _parse_boxes))
    else:
        notes.append(f"{folder} has no change_captions_with_bbox.json: no pointing game")
    changes = {
        scene: Change(kind, *boxes.get(scene, (None, None)))
        for kind, numbers in parse_entries(types_path, read_json(types_path), _parse_type)
        for scene in numbers
    }
    return changes, notes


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
        return read_clevr_change(required(path, "clevr_change"), self.changed_only)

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
