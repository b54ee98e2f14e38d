"""Masks that mark what changed."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from diffjax.images.formats import opened, palette_entries, read_raster
from diffjax.images.levels import DEFAULT_LEVELS
from diffjax.images.problems import ImageError
from diffjax.images.raster import upright, white_of

_JPEG, _JPEG_NOISE = b"\xff\xd8\xff", 127
_MOST_MARKED = 0.9


def read_mask(path: Path) -> np.ndarray:
    """[height, width]: true where the mask is not 0, and neither transparent nor without data."""
    with opened(path) as file:
        noise = _JPEG_NOISE if file.read(len(_JPEG)) == _JPEG else 0
        entries = palette_entries(file)
        if entries and not _shows_black(entries):  # such as a colour map, whose 0 is purple
            return np.asarray(entries) > 0
        raster = read_raster(file, DEFAULT_LEVELS)
    values = raster.values[..., : raster.colours or None]
    levels = white_of(values.dtype) - values if raster.inverted else values
    marked = ((levels > noise) & raster.measured(values)).any(axis=2)
    if raster.alpha:
        marked &= raster.values[..., raster.colours] > 0
    return np.asarray(upright(Image.fromarray(marked), raster.orientation))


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
        f"as {path}. A mask must be 0 where nothing changed, or the regions' score will be wrong."
        for path in full[:1]
    ]


def _shows_black(entries: Image.Image) -> bool:
    return not np.asarray(entries.convert("RGB")).any(axis=2).all()
