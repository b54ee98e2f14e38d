"""Masks that mark what changed."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from diffjax.images.files import head_of, opened
from diffjax.images.levels import DEFAULT_LEVELS
from diffjax.images.loading import open_image
from diffjax.images.problems import ImageError
from diffjax.images.raster import upright_mask, white_of
from diffjax.images.types import Box

_JPEG, _JPEG_NOISE = b"\xff\xd8\xff", 127
_MOST_MARKED = 0.9


def read_mask(path: Path) -> np.ndarray:
    """[height, width]: true where the mask is not 0, and neither transparent nor without data."""
    with opened(path) as file:
        noise = _JPEG_NOISE if head_of(file).startswith(_JPEG) else 0
    with open_image(path) as image:
        raster = image.raster(DEFAULT_LEVELS)
    values = raster.values[..., : raster.colours or None]
    if raster.entries is not None and values.any(axis=2).all():
        return raster.entries > 0  # a palette that shows no black, as a colour map's 0 is purple
    levels = white_of(values.dtype) - values if raster.inverted else values
    marked = ((levels > noise) & raster.valid(values)).any(axis=2)
    if raster.alpha:
        marked &= raster.values[..., raster.colours] > 0
    return upright_mask(marked, raster.orientation)


def scores_within(outlines: Sequence[tuple[Any, float]], box: Box) -> np.ndarray:
    """The box's pixels: the score of the outline in which each one's centre lies, or else 0."""
    left, top, width, height = map(int, box)
    scores = np.zeros((height, width), np.float32)
    for (outer, *holes), score in outlines:
        import shapely

        shape = shapely.Polygon(outer, holes)
        corners = np.reshape(shape.bounds, (2, 2)) - (left, top)
        (x, y), (right, bottom) = np.rint(corners).clip(0, (width, height)).astype(int)
        rows, columns = np.ogrid[y:bottom, x:right]
        is_inside = shapely.contains_xy(shape, left + columns + 0.5, top + rows + 0.5)
        scores[y:bottom, x:right][is_inside] = score
    return scores


def mask_warnings(masks: Iterable[Path]) -> list[str]:
    """Sentences on masks that cannot be read, or that seem to follow another convention."""
    paths, errors, full = list(dict.fromkeys(masks)), [], []
    for path in paths:
        try:
            if read_mask(path).mean() > _MOST_MARKED:
                full.append(path)
        except ImageError as error:
            errors.append(error)
    unread = f"{len(errors):,} of the {len(paths):,} masks cannot be read, such as"
    return [f"{unread} {error}." for error in errors[:1]] + [
        f"{len(full):,} of the {len(paths):,} masks mark over nine tenths of their picture, such "
        f"as {path}. A mask must be 0 where nothing changed, or outlines and scores will be wrong."
        for path in full[:1]
    ]
