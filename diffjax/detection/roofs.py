"""Which cells of a view from above show a solid thing, learned from scenes that are drawn here.

Features alone say that a whole neighbourhood has changed, with its yards and streets. This tells
the things in it apart, and has seen no photograph.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from diffjax.detection.kinds import unit_cells

_SCENES, _SIDE = 24, 512  # each is drawn at twice the size of a tile
_RIDGE = 3e-3


def roof_reader(
    features: Callable[[Sequence[np.ndarray]], np.ndarray],
) -> Callable[[np.ndarray], np.ndarray]:
    """From a grid [h, w, C] to about the share of each cell that lies under a roof."""
    random = np.random.default_rng(0)
    scenes, roofs = zip(*(drawn_scene(random) for _ in range(_SCENES)), strict=True)
    grids = features(scenes)
    shares = np.ravel(
        [cv2.resize(x, grids.shape[2:0:-1], interpolation=cv2.INTER_AREA) for x in roofs]
    )
    cells = unit_cells(grids)
    centre = cells.mean(0)
    cells -= centre
    spread = cells.T @ cells / len(cells) + _RIDGE * np.eye(len(centre))
    weights = np.linalg.solve(spread, cells.T @ shares / len(cells))
    return lambda grid: (
        ((unit_cells(grid) - centre) @ weights).reshape(grid.shape[:2]) + shares.mean()
    )


def drawn_scene(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Soil, trees, roads and houses; and where the houses are."""

    def noise(detail: int, bands: int = 1) -> np.ndarray:
        coarse = random.normal(size=(detail, detail, bands))
        return np.atleast_3d(cv2.resize(coarse, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC))

    soil = random.uniform(70, 170) * np.array(
        [1, random.uniform(0.9, 1.05), random.uniform(0.65, 0.9)]
    )
    scene = soil * (1 + 0.12 * noise(6) + 0.08 * noise(30) + 0.06 * noise(150) + 0.03 * noise(6, 3))
    trees = (noise(50) + 0.8 * noise(8) + 0.5 * noise(120))[..., 0] > random.uniform(0.3, 1.6)
    scene[np.roll(trees, (3, 3), (0, 1))] *= 0.5
    scene[trees] = ((55, 70, 45) * (1 + 0.25 * noise(130)))[trees]
    for _ in range(2):
        (start, bend, end), t = random.uniform(0, _SIDE, (3, 2)), np.linspace(-1, 2, 60)[:, None]
        road = ((1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end).astype(np.int32)
        cv2.polylines(
            scene, [road], False, [random.uniform(90, 210)] * 3, int(random.uniform(14, 36))
        )
    roofs, shadow = np.zeros((_SIDE, _SIDE), np.float32), 6 * random.normal(size=2)
    for _ in range(14):
        _draw_house(random, scene, roofs, shadow)
    scene = cv2.resize(scene, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    scene = cv2.GaussianBlur(scene, (0, 0), 0.6) + 3 * random.normal(size=(*scene.shape[:2], 1))
    return scene.clip(0, 255).astype(np.uint8), roofs


def _draw_house(
    random: np.random.Generator, scene: np.ndarray, roofs: np.ndarray, shadow: np.ndarray
) -> None:
    def fill(image: np.ndarray, corners: np.ndarray, colour: Sequence[float]) -> None:
        cv2.fillPoly(image, [corners.astype(np.int32)], colour)

    place, turn = random.uniform(0, _SIDE, 2), random.uniform(0, 180)
    colour = random.uniform(70, 200) * (1 + 0.06 * random.normal(size=3))
    wings = []
    for i in range(random.integers(1, 4)):
        middle, sides = place + 9 * i * random.normal(size=2), random.uniform(30, 70, 2)
        wings.append(cv2.boxPoints((middle.tolist(), (sides * (1 - 0.15 * i)).tolist(), turn)))
        fill(scene, wings[-1] + shadow, (25, 25, 28))
    for wing in wings:
        fill(roofs, wing, [1])
        for eave in np.stack([wing, np.roll(wing, -1, 0)], 1):
            slope = eave.mean(0) - wing.mean(0)
            shade = slope @ shadow / np.linalg.norm(slope) / np.linalg.norm(shadow)
            fill(scene, np.vstack([eave, wing.mean(0)]), (colour * (1 - 0.22 * shade)).tolist())
