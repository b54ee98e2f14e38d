"""CLEVR-DC (Kim et al., 2021): CLEVR's changes, seen from two very different viewpoints."""

from dataclasses import dataclass
from pathlib import Path

from diffjax.datasets.annotations import DataFolder, read_scene_splits, scene_number
from diffjax.datasets.config import PublishedConfig, required
from diffjax.datasets.published import DIRL, SECOND_HAND, Benchmark
from diffjax.datasets.recipes import size
from diffjax.errors import DataError
from diffjax.options import Values
from diffjax.records import Dataset, Pair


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
    ("bleu4", "meteor", "rouge_l", "cider", "spice"),
    (
        ("Transformer", DIRL, (0.489, None, 0.656, 0.796, 0.157)),
        ("Transformer, PCA whitening", DIRL, (0.406, None, 0.579, 0.220, 0.100)),
        ("Transformer, ZCA whitening", DIRL, (0.386, None, 0.573, 0.333, 0.131)),
        ("Transformer + DIRL, alpha 0.001", DIRL, (0.506, 0.323, 0.657, 0.818, 0.161)),
        ("Transformer + DIRL, alpha 0.002", DIRL, (0.504, 0.325, 0.659, 0.812, 0.161)),
        ("Transformer + DIRL, alpha 0.003", DIRL, (0.505, 0.325, 0.658, 0.818, 0.162)),
        ("Transformer + DIRL, alpha 0.004", DIRL, (0.504, 0.323, 0.657, 0.805, 0.163)),
        ("Transformer + DIRL, alpha 0.005", DIRL, (0.501, 0.319, 0.654, 0.797, 0.162)),
        ("Transformer + DIRL, alpha 0.006", DIRL, (0.505, 0.315, 0.649, 0.798, 0.158)),
        ("DIRL + CCR", DIRL, (0.514, 0.323, 0.663, 0.841, 0.168)),
        ("DIRL + CCR, without the MLP", DIRL, (0.480, 0.320, 0.652, 0.785, 0.157)),
        ("DIRL + MEDIC", SECOND_HAND, (0.585, None, None, 0.998, None)),
        ("M3Diff", SECOND_HAND, (None, None, None, 1.094, None)),
    ),
)


@dataclass(frozen=True)
class ClevrDcConfig(PublishedConfig):
    def load(self, path: Path | None) -> Dataset:
        """Reads the authors' layout, and the renamed one that DIRL's users have."""
        folder = DataFolder(required(path, "clevr_dc"))
        scenes = read_scene_splits(folder.file("split.json", "splits.json"))
        captions = folder.scene_captions(scenes, "captions.json", "change_captions.json")
        before = _SceneImages(folder.images("bef", "images/bef", "images"))
        after = _SceneImages(folder.images("aft", "images/aft", "sc_images"))
        rows = {
            split: [Pair(f"{n:06d}.png", before[n], after[n], captions.get(n, ())) for n in numbers]
            for split, numbers in scenes.items()
        }
        return folder.dataset("clevr_dc", rows, grammar="clevr")

    def recipe(self, preset: str, model: str) -> Values:
        if preset != "paper":
            return {**size(160, 240), "batch_size": 16, "steps": 10_000}
        return {"schedule": "steps"} if model == "dirl" else {}

    def benchmark(self) -> Benchmark:
        return BENCHMARK
