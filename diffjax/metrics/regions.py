"""Regions against masks: how they overlap, on a grid of cells or pixel by pixel; and how many."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from diffjax.errors import DataError
from diffjax.images.masks import read_mask, scores_within
from diffjax.metrics.statistics import Counts
from diffjax.records import Caption, ImageRef, Pair, Region

CELL = 16  # pixels of the after image; a cell counts if a region, or the mask, touches it


def covered(regions: Sequence[Region], size: tuple[int, int]) -> np.ndarray:
    """[height, width]: the pixels within their outlines, or else their boxes."""
    pixels = scores_within([(x.outline, 1) for x in regions if x.outline], (0, 0, *size)) > 0
    for box in (box for region in regions if not region.outline for box in region.footprint):
        x, y, width, height = map(int, box)
        pixels[y : y + height, x : x + width] = True
    return pixels


def region_iou(regions: Sequence[Region], mask: np.ndarray, size: tuple[int, int]) -> float | None:
    """None for an empty mask. `size` is the after image's, which the mask is stretched over."""
    if not mask.any():
        return None

    def cells(pixels: np.ndarray) -> np.ndarray:
        for axis, length in enumerate(size[::-1]):
            starts = np.arange(0, length, CELL) * pixels.shape[axis] // length
            pixels = np.logical_or.reduceat(pixels, starts, axis)
        return pixels

    found, truth = cells(covered(regions, size)), cells(mask)
    return float((found & truth).sum() / (found | truth).sum())


def mask_counts(
    pairs: Sequence[Pair],
    captions: Sequence[Caption],
    size_of: Callable[[ImageRef], tuple[int, int]],
    has_outlines: bool = False,
) -> tuple[Counts, list[str]]:
    """With a warning of the masks that could not be read."""
    from scipy import ndimage  # which is slow to import

    names = "region_iou", "pixel_iou", "outlines_per_thing"
    counts, errors = {name: np.zeros((len(pairs), 2)) for name in names}, []
    for i, (pair, caption) in enumerate(zip(pairs, captions, strict=True)):
        if pair.mask is None or caption.regions is None:
            continue
        try:
            mask, size = read_mask(pair.mask), size_of(pair.after)
        except DataError as error:
            errors.append(error)
            continue
        if (overlap := region_iou(caption.regions, mask, size)) is not None:
            counts["region_iou"][i] = overlap, 1
        if has_outlines:
            found, truth = (
                covered(caption.regions, size),
                np.asarray(Image.fromarray(mask).resize(size)),
            )
            counts["pixel_iou"][i] = (found & truth).sum(), (found | truth).sum()
            counts["outlines_per_thing"][i] = len(caption.regions), ndimage.label(mask)[1]
    unread = f"{len(errors):,} masks are left out of the regions' IoU, such as"
    known = {name: table for name, table in counts.items() if table[:, 1].any()}
    return known, [f"{unread} {error}." for error in errors[:1]]
