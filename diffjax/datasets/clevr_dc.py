"""CLEVR-DC (Kim et al., 2021): CLEVR's changes, seen from two very different viewpoints."""

from dataclasses import dataclass
from pathlib import Path

from diffjax.datasets.annotations import (
    find_file,
    find_images,
    merge_by_id,
    read_scene_captions,
    read_scene_splits,
    scene_number,
)
from diffjax.datasets.config import PublishedConfig, required
from diffjax.datasets.published import DIRL, SECOND_HAND, Benchmark
from diffjax.datasets.recipes import size
from diffjax.errors import DataError
from diffjax.options import Values
from diffjax.records import Dataset, Pair


def read_clevr_dc(folder: Path) -> Dataset:
    """Reads the authors' layout, and the renamed one that DIRL's users have."""
    scenes = read_scene_splits(find_file(folder, "split.json", "splits.json"))
    caption_files = ("captions.json", "change_captions.json")
    captions, caption_notes = read_scene_captions(folder, caption_files, scenes)
    before_folder, before_notes = find_images(folder, "bef", "images/bef", "images")
    after_folder, after_notes = find_images(folder, "aft", "images/aft", "sc_images")
    before, after = _SceneImages(before_folder), _SceneImages(after_folder)
    rows = {
        split: [Pair(f"{n:06d}.png", before[n], after[n], captions.get(n, ())) for n in numbers]
        for split, numbers in scenes.items()
    }
    splits, notes = merge_by_id(rows)
    notes += caption_notes + before_notes + after_notes
    return Dataset("clevr_dc", splits, warnings=tuple(notes), grammar="clevr")


class _SceneImages:
    """The PNG files of a folder by the number in their names, however that is padded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[int, str] = {}
        for name in sorted(path.name for path in folder.glob("[!.]*.png")):
            try:
                scene = scene_number(name)
            except ValueError:
                continue
            if self._names.setdefault(scene, name) != name:
                raise DataError(
                    f"{folder} has both {self._names[scene]} and {name} for scene {scene}; "
                    "move one away"
                )

    def __getitem__(self, scene: int) -> Path:
        expected = f"{scene}.png" if self._folder.name in ("bef", "aft") else f"{scene:06d}.png"
        return self._folder / self._names.get(scene, expected)


BENCHMARK = Benchmark(
    "CLEVR-DC",
    4800,
    ("bleu4", "meteor", "rouge_l", "cider"),
    (
        ("Transformer", DIRL, (0.489, None, 0.656, 0.796)),
        ("Transformer + DIRL", DIRL, (0.505, 0.325, 0.658, 0.818)),
        ("DIRL + CCR", DIRL, (0.514, 0.323, 0.663, 0.841)),
        ("DIRL + MEDIC", SECOND_HAND, (0.585, None, None, 0.998)),
        ("M3Diff", SECOND_HAND, (None, None, None, 1.094)),
    ),
)


@dataclass(frozen=True)
class ClevrDcConfig(PublishedConfig):
    def load(self, path: Path | None) -> Dataset:
        return read_clevr_dc(required(path, "clevr_dc"))

    def recipe(self, preset: str, model: str) -> Values:
        return {} if preset == "paper" else {**size(160, 240), "batch_size": 16, "steps": 10_000}

    def benchmark(self) -> Benchmark:
        return BENCHMARK
