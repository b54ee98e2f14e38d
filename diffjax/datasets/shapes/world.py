"""The shapes world: a generated stand-in for CLEVR-Change and CLEVR-DC."""

from random import Random
from typing import NamedTuple

import numpy as np

from diffjax.datasets.shapes.captions import write_captions
from diffjax.datasets.shapes.drawing import Picture
from diffjax.datasets.shapes.layout import find_places
from diffjax.datasets.shapes.scene import (
    COLORS,
    HOME,
    MATERIALS,
    SHAPES,
    SIZES,
    Solid,
    View,
    bounding_box,
)
from diffjax.errors import SettingsError
from diffjax.records import CHANGE_TYPES, Change, Dataset, Pair

# The second image's view is drawn uniformly from within these distances of the first's.
DISTRACTORS = {
    "none": HOME,
    "mild": View(azimuth=5, elevation=3, distance=0.05, light=0.2),
    "extreme": View(azimuth=60, elevation=10, distance=0.15, light=0.4),
}
_LOOKS = [(color, shape) for color in COLORS for shape in SHAPES]


class _Scene(NamedTuple):
    old: Solid  # the solid that changes; `add` hides it in the first image, `drop` in the second
    new: Solid
    others: tuple[Solid, ...]


def make_shapes(train_pairs: int = 6000, distractors: str = "mild", seed: int = 0) -> Dataset:
    """Pairs whose images are drawn on demand. `distractors` alters only the second image's view."""
    if distractors not in DISTRACTORS:
        raise SettingsError(
            f"--distractors={distractors} is not known; choose one of {', '.join(DISTRACTORS)}."
        )
    if train_pairs < 1:
        raise SettingsError(
            f"The shapes world cannot have {train_pairs} training pairs; ask for 1 or more."
        )
    types = len(CHANGE_TYPES)
    val_pairs = types * min(max(train_pairs // (20 * types), 2), 50)
    sizes = {"train": train_pairs, "val": val_pairs, "test": 2 * val_pairs}
    return Dataset(
        name="shapes",
        splits={name: _make_split(name, size, distractors, seed) for name, size in sizes.items()},
        provenance=(
            "Images and captions are generated: the built-in shapes world, "
            f"distractors {distractors}. It is not CLEVR."
        ),
        grammar="clevr",
    )


def _make_split(split: str, size: int, distractors: str, seed: int) -> list[Pair]:
    random = Random(f"shapes {seed} {split}")
    rng = np.random.default_rng(random.getrandbits(64))
    changes = [CHANGE_TYPES[index % len(CHANGE_TYPES)] for index in range(size)]
    # Scenes must suit the views of every level, so that the levels can share them.
    views = rng.uniform(-1, 1, (size, 1, 4)) * np.array(list(DISTRACTORS.values()))
    views = views.round(3) + 0.0  # adding zero turns -0.0, which would alter keys, into 0.0
    scenes = _make_scenes(changes, views, random, rng)
    chosen = views[:, list(DISTRACTORS).index(distractors)].tolist()
    return [
        _make_pair(f"{split}-{index:05d}", changes[index], scene, View(*chosen[index]), random)
        for index, scene in enumerate(scenes)
    ]


def _make_scenes(
    changes: list[str], views: np.ndarray, random: Random, rng: np.random.Generator
) -> list[_Scene]:
    """Chooses solids and places for them. Views are never redrawn, and so stay uniform."""
    scenes: dict[int, _Scene] = {}
    while left := [index for index in range(len(changes)) if index not in scenes]:
        moving = np.array([changes[index] == "move" for index in left])
        casts = [_choose_solids(changes[index], random) for index in left]
        places, found = find_places(casts, moving, views[left], rng)
        spots = places.astype(float).round(2).tolist()
        for row in np.flatnonzero(found).tolist():
            old, *others = (
                Solid(*solid[:4], x, y, solid.turn)
                for solid, (x, y) in zip(casts[row], spots[row], strict=False)
            )
            new = others.pop(0) if moving[row] else _alter(old, changes[left[row]], others, random)
            scenes[left[row]] = _Scene(old, new, tuple(others))
    return [scenes[index] for index in range(len(changes))]


def _choose_solids(change: str, random: Random) -> list[Solid]:
    """The solid that changes (twice if it moves), then the rest; 3 to 5 show in each image."""
    count = random.choice((4, 5) if change in ("add", "drop") else (3, 4, 4, 5))
    sizes = random.choices(list(SIZES), k=count)
    solids = [
        Solid(size, color, random.choice(MATERIALS), shape, turn=random.randrange(20, 70))
        for size, (color, shape) in zip(sizes, random.sample(_LOOKS, count), strict=True)
    ]
    return [solids[0], *solids] if change == "move" else solids


def _alter(solid: Solid, change: str, others: list[Solid], random: Random) -> Solid:
    if change == "color":
        taken = {other.color for other in (solid, *others) if other.shape == solid.shape}
        return solid._replace(color=random.choice([c for c in COLORS if c not in taken]))
    if change == "material":
        return solid._replace(material=MATERIALS[1 - MATERIALS.index(solid.material)])
    return solid


def _make_pair(pair_id: str, change: str, scene: _Scene, view: View, random: Random) -> Pair:
    old, new, others = scene
    return Pair(
        id=pair_id,
        before=Picture(others if change == "add" else (old, *others), HOME),
        after=Picture(others if change == "drop" else (new, *others), view),
        captions=write_captions(change, old, new, others, random),
        change=Change(
            change,
            box_before=None if change in ("add", "no_change") else bounding_box(old, HOME),
            box_after=None if change in ("drop", "no_change") else bounding_box(new, view),
        ),
    )
