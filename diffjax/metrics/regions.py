"""Regions against masks: intersection over union, on a grid of cells."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from diffjax.errors import DataError
from diffjax.images.masks import read_mask
from diffjax.records import Caption, ImageRef, Pair, Region

CELL = 16  # pixels of the after image; a cell counts if a box, or the mask, touches it


def region_iou(regions: Iterable[Region], mask: np.ndarray, size: tuple[int, int]) -> float | None:
    """None for an empty mask. `size` is the after image's, which the mask is stretched over."""
    if not mask.any():
        return None
    width, height = size
    for axis, length in enumerate((height, width)):
        starts = np.arange(0, length, CELL) * mask.shape[axis] // length
        mask = np.logical_or.reduceat(mask, starts, axis)
    found = np.zeros_like(mask)
    for box in (box for region in regions for box in region.footprint):
        x, y, wide, high = map(int, box)
        found[y // CELL : -(-(y + high) // CELL), x // CELL : -(-(x + wide) // CELL)] = True
    return float((found & mask).sum() / (found | mask).sum())


def region_overlaps(
    pairs: Sequence[Pair],
    captions: Sequence[Caption],
    size_of: Callable[[ImageRef], tuple[int, int]],
) -> tuple[list[float | None], list[str]]:
    """Each pair's IoU, if it has one; and a warning of the masks that could not be read."""
    overlaps: list[float | None] = [None] * len(pairs)
    errors = []
    for i, (pair, caption) in enumerate(zip(pairs, captions, strict=True)):
        if pair.mask is not None and caption.regions is not None:
            try:
                overlaps[i] = region_iou(caption.regions, read_mask(pair.mask), size_of(pair.after))
            except DataError as error:
                errors.append(error)
    unread = f"{len(errors):,} masks are left out of the regions' IoU, such as"
    return overlaps, [f"{unread} {error}." for error in errors[:1]]
