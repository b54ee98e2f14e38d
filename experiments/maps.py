"""python -m experiments.maps --data=TABLE [--split=test] [--workdir=RUN]

Puts the tiles of a part of LEVIR-CC together into their scenes, as maps of half a metre a pixel,
and scores the outlines against the masks. Without --workdir, nothing is trained.
"""

import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

import diffjax
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.datasets.tasks import Task
from diffjax.images import load_image
from diffjax.images.masks import read_mask
from diffjax.metrics.regions import covered
from diffjax.workflows.diagnostics.benchmark_maps import new_map
from experiments.finding_changes import has_changed, pairs_of

TILE, SIDE = 256, 1024


def _place(tile: Task) -> tuple[slice, ...]:
    """Tiles are numbered from 1, row by row and 16 a scene."""
    place = divmod((int(tile.cells["id"].rpartition("_")[2]) - 1) % 16, SIDE // TILE)
    return tuple(slice(TILE * number, TILE * (number + 1)) for number in place)


def write_scene(tiles: Sequence[Task], folder: Path) -> tuple[list[Path], np.ndarray]:
    """The two maps, which have no data where a tile is missing, and the mask."""
    images = np.zeros((2, SIDE, SIDE, 3), np.uint8)
    mask, valid = np.zeros((2, SIDE, SIDE), bool)
    for tile in tiles:
        images[:, *_place(tile)] = np.array([load_image(Path(image)) for image in tile.images])
        mask[_place(tile)], valid[_place(tile)] = read_mask(Path(tile.files["mask"])), True
    paths = [folder / "before.tif", folder / "after.tif"]
    for path, image in zip(paths, images, strict=True):
        with new_map(path, SIDE, 0.5) as file:
            file.write(np.moveaxis(image, 2, 0))
            file.write_mask(valid)
    return paths, mask


def _counts(
    tiles: Sequence[Task], regions: Sequence[diffjax.Region], mask: np.ndarray
) -> Counter[str]:
    found, (buildings, count) = covered(regions, (SIDE, SIDE)), ndimage.label(mask)
    quiet = [not found[_place(tile)].any() for tile in itertools.filterfalse(has_changed, tiles)]
    return Counter(
        shared=(found & mask).sum(),
        either=(found | mask).sum(),
        covered=(ndimage.mean(found, buildings, np.arange(1, count + 1)) >= 0.5).sum(),
        buildings=count,
        polygons=len(regions),
        quiet=sum(quiet),
        unchanged=len(quiet),
    )


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("data", "", "A table with the columns id, scene, split, changed and mask.")
    parser.add("split", "test", "Which scenes.")
    parser.add("workdir", "", "A trained run.")
    parser.parse(arguments, required=["data"])
    keep_compiled_programs()
    flags, scenes, total = parser.values, defaultdict(list), Counter[str]()
    for task in pairs_of(flags.data, flags.split):
        scenes[task.cells["scene"]].append(task)
    captioner = diffjax.load(flags.workdir or None)
    for name, tiles in scenes.items():
        with tempfile.TemporaryDirectory() as folder:
            maps, mask = write_scene(tiles, Path(folder))
            caption = captioner.caption(*maps)
        total += (counts := _counts(tiles, caption.regions or (), mask))
        print(f"{name}, with {counts['buildings']} buildings: {caption.text}", flush=True)
    for name, part, whole in (
        ("buildings at least half covered", "covered", "buildings"),
        ("pixel IoU", "shared", "either"),
        ("unchanged tiles without a polygon", "quiet", "unchanged"),
        ("polygons a building", "polygons", "buildings"),
    ):
        print(f"{name:<36}{total[part] / total[whole]:.3f}  (of {total[whole]:,})")


if __name__ == "__main__":
    run(main)
