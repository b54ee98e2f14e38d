"""CLEVR-DC (Kim et al., 2021): CLEVR's changes, seen from two very different viewpoints."""

from pathlib import Path

from diffjax.datasets.annotations import (
    find_file,
    find_images,
    merge_by_id,
    read_scene_captions,
    read_scene_splits,
    scene_number,
)
from diffjax.errors import DataError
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
