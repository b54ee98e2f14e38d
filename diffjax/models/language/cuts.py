"""A part of an image, cut out and fitted to the vision tower."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from diffjax.images.comparison import Corners

_MOST_STRETCH, _MOST_ZOOM = 1.5, 6


def around(boxes: Sequence[Corners]) -> Corners:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def grids_of(tokens: int, most_a_side: int) -> list[tuple[int, int]]:
    """The rows and columns that make so many tokens, the widest first."""
    sides = range(1, most_a_side + 1)
    return [(rows, columns) for rows in sides for columns in sides if rows * columns == tokens]


def best_grid(grids: Sequence[tuple[int, int]], boxes: Sequence[Corners]) -> tuple[int, int]:
    """The one that shows the largest box at the highest zoom."""
    width, height = np.max([(x2 - x1, y2 - y1) for x1, y1, x2, y2 in boxes], 0)
    return max(grids, key=lambda grid: min(grid[0] / height, grid[1] / width))


def cut(image: np.ndarray, box: Corners, height: int, width: int) -> np.ndarray:
    """On a plain ground, since the image around the box would be described too."""
    margin = round(max(image.shape) / 110)
    left, top, right, bottom = box
    part = image[max(0, top - margin) : bottom + margin, max(0, left - margin) : right + margin]
    zooms = np.divide((height, width), part.shape[:2])
    zooms = zooms.clip(max=min(_MOST_ZOOM, _MOST_STRETCH * zooms.min()))
    high, wide = (max(1, round(side)) for side in zooms * part.shape[:2])
    ground = np.median(np.concatenate([part[0], part[-1], part[:, 0], part[:, -1]]), 0)
    picture = Image.new("RGB", (width, height), tuple(map(int, ground)))
    fitted = Image.fromarray(part).resize((wide, high), Image.Resampling.LANCZOS)
    picture.paste(fitted, ((width - wide) // 2, (height - high) // 2))
    return np.asarray(picture)
