"""Finding places for solids, so that every view shows each of them whole and almost unhidden.

Thousands of scenes are laid out at once, because a loop over scenes would take many seconds.
"""

from collections.abc import Sequence

import numpy as np

from diffjax.datasets.shapes.scene import HEIGHT, WIDTH, Solid, View

SHORTEST_MOVE = 72.0
_CANDIDATES = 20
_FLOOR = np.array([80.0, 76.0], np.float32)  # half the width and depth in which places are tried
# Solids do not fill the balls that hold them, so those balls may overlap a little in the picture.
_PICTURE_GAP = 0.88


def find_places(
    casts: Sequence[Sequence[Solid]],
    moving: np.ndarray,
    views: np.ndarray,
    rng: np.random.Generator,
    attempts: int = 8,
) -> tuple[np.ndarray, np.ndarray]:
    """The (x, y) of each solid, [scenes, solids, 2], and which scenes had room for theirs.

    `views` is [scenes, views, 4], in the order of View's fields. Where `moving` is true, the first
    two solids are one solid before and after its move, and are put far apart.
    """
    slots = max(map(len, casts))
    sizes = np.array(
        [[(s.half, s.reach) for s in cast] + [(0, 0)] * (slots - len(cast)) for cast in casts],
        np.float32,
    )
    views = views.astype(np.float32)
    places = np.zeros((len(casts), slots, 2), np.float32)
    found = np.zeros(len(casts), bool)
    for _ in range(attempts):
        left = np.flatnonzero(~found)
        places[left], found[left] = _attempt(sizes[left], moving[left], views[left], rng)
    return places, found


def _attempt(
    sizes: np.ndarray, moving: np.ndarray, views: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Gives each solid in turn the first of some random places that suits it."""
    scenes, slots, _ = sizes.shape
    places = np.zeros((scenes, slots, 2), np.float32)
    discs = np.zeros((slots, 3, views.shape[1], scenes, 1), np.float32)  # column, row, radius
    found = np.ones(scenes, bool)
    for slot in range(slots):
        live = np.flatnonzero(found & (sizes[:, slot, 0] > 0))
        half, reach = sizes[live, slot].T[:, :, None]
        tried = (2 * rng.random((len(live), _CANDIDATES, 2), np.float32) - 1) * _FLOOR
        x, y = tried[..., 0], tried[..., 1]
        column, row, scale = View(*views[live].T[..., None]).project(x, y, half)
        radius = reach * scale  # [views, scenes, candidates]
        clear = abs(column - WIDTH / 2) + radius < WIDTH / 2 - 1
        clear &= abs(row - HEIGHT / 2) + radius < HEIGHT / 2 - 1
        for other_column, other_row, other_radius in discs[:slot, :, :, live]:
            gap = _PICTURE_GAP * (radius + other_radius)
            clear &= (column - other_column) ** 2 + (row - other_row) ** 2 > gap**2
        suits = clear.all(axis=0)
        if slot == 1:
            travel = np.linalg.norm(tried - places[live, :1], axis=-1)
            suits &= ~moving[live, None] | (travel > SHORTEST_MOVE)
        first = np.arange(len(live)), suits.argmax(axis=1)
        found[live], places[live, slot] = suits[first], tried[first]
        for index, values in enumerate((column, row, radius)):
            discs[slot, index][:, live, 0] = values[:, first[0], first[1]]
    return places, found
