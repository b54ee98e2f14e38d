"""What changed in one tile of two maps, with no training."""

import functools
import itertools
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from diffjax.backbones.catalog import Dinov2Small
from diffjax.detection.evidence import EDGE, FINENESS, KINDS, enlarged, graded, packed
from diffjax.detection.kinds import unit_cells
from diffjax.detection.photographs import features_of, pixel_changes
from diffjax.detection.roofs import roof_reader
from diffjax.detection.things import block_of
from diffjax.images.pair import ImagePair
from diffjax.images.rendering import NOISE, gaps_between
from diffjax.records import Changes, Region

_BACKBONE = Dinov2Small(round_products=True)
_COARSEST_WITH_ROOFS = 2.0  # metres a pixel
# The distance between the two images' cells: that which seasons cause, and that of a plain change.
_CALM, _PLAIN = 0.15, 0.42
# Each measure at the levels of evidence, and at most.
_THING, _GROUND = (0.11, 0.21, 0.25, 0.4), (0.57, 0.67, 0.72, 0.9)
_YARD = 5  # cells around a thing, whose ground is not a change of its own


def tile_changes(tile: ImagePair, weights: str) -> Changes:
    """Only its `evidence`."""
    before, after = np.asarray(tile.before), np.asarray(tile.after)
    if (regions := pixel_changes(tile)) is not None:
        return Changes(
            method="pixels", evidence=packed(_differing(before, after, regions), tile.valid)
        )
    old, new = features_of(_mirrored([before, after], tile.valid), _BACKBONE, weights)
    ground = tile.ground
    shows_roofs = ground and ground.is_on_earth and max(ground.pixel_metres) <= _COARSEST_WITH_ROOFS
    roofs = map(_roof_reader(weights), (old, new)) if shows_roofs else np.zeros((2, *old.shape[:2]))
    evidence = _evidence(_distances(old, new), *roofs)
    return Changes(method="features", evidence=packed(evidence, tile.valid))


def _mirrored(images: Sequence[np.ndarray], valid: np.ndarray | None) -> list[Image.Image]:
    """With each one's own ground in the gaps, whose edges would look like those of roofs."""
    if valid is not None:
        nearest = ndimage.distance_transform_edt(~valid, return_indices=True)[1]
        last = np.subtract(valid.shape, 1)[:, None, None]
        across = (2 * nearest - np.indices(valid.shape)).clip(0, last)
        images = [image[*np.where(valid[*across][None], across, nearest)] for image in images]
    return list(map(Image.fromarray, images))


def _evidence(distances: np.ndarray, old_roofs: np.ndarray, new_roofs: np.ndarray) -> np.ndarray:
    """Things that came or went where the images differ, and other ground that differs much."""
    distances, was, now = map(enlarged, (distances, old_roofs, new_roofs))
    standing = np.maximum(was, now) + np.abs(now - was)
    things = graded(standing * (distances.clip(_CALM, _PLAIN) - _CALM), *_THING)
    apart = ndimage.distance_transform_edt(things < EDGE) if (things >= EDGE).any() else np.inf
    ground = graded(distances, *_GROUND) * np.clip(apart / FINENESS - _YARD, 0, 1)
    is_thing, is_in_both = things > ground, np.minimum(was, now) > np.abs(now - was)
    kinds = np.where(is_thing & ~is_in_both, now < was, KINDS.index("altered"))
    return np.eye(len(KINDS), dtype=np.float32)[kinds] * np.maximum(things, ground)[..., None]


def _distances(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """[h, w]: of each cell from the likest one near it, as tall things lean with the view."""
    height, width, _ = after.shape
    old, new = (unit_cells(grid).reshape(after.shape) for grid in (before, after))

    def distances(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        other = np.pad(other, [(1, 1), (1, 1), (0, 0)], "edge")
        near = (
            other[y : y + height, x : x + width] for y, x in itertools.product(range(3), repeat=2)
        )
        return 1 - np.max([np.einsum("hwc,hwc->hw", own, cells) for cells in near], 0)

    return ndimage.gaussian_filter(np.maximum(distances(old, new), distances(new, old)), 1)


def _differing(before: np.ndarray, after: np.ndarray, regions: Sequence[Region]) -> np.ndarray:
    """The pixels that differ within the regions' boxes."""
    evidence = np.zeros((*after.shape[:2], len(KINDS)), np.float32)
    for region in regions:
        ends = {"added": region.box, "removed": region.was}
        for kind, box in (ends if region.kind == "moved" else {region.kind: region.box}).items():
            gaps = gaps_between(before[block_of(box)], after[block_of(box)])
            differs = (gaps > min(gaps.max() // 2, 2 * NOISE)).astype(np.uint8)
            whole = cv2.morphologyEx(differs, cv2.MORPH_CLOSE, np.ones((5, 5))) > 0
            evidence[block_of(box)][whole] = np.eye(len(KINDS))[KINDS.index(kind)] * region.score
    return evidence


@functools.cache
def _roof_reader(weights: str) -> Callable[[np.ndarray], np.ndarray]:
    return roof_reader(lambda x: features_of([*map(Image.fromarray, x)], _BACKBONE, weights))
