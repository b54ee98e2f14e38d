"""What changed between two photographs: first as a whole, and then in tiles, for smaller things."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from diffjax.backbones.catalog import Dinov2Small
from diffjax.detection.regions import joined_across, within
from diffjax.detection.steady import scan_changes, steady_changes
from diffjax.features.spec import FeatureSpec
from diffjax.images.boxes import covering, overlap
from diffjax.images.geometry import clipped, corners_of, framing, projected
from diffjax.images.medium import are_scans
from diffjax.images.pair import ImagePair
from diffjax.images.tiling import tile_boxes
from diffjax.records import Box, Changes, Region, Weights

if TYPE_CHECKING:
    from diffjax.features.extractor import Extractor

_BACKBONE = Dinov2Small()
_SIDE = 322  # of a square of as many pixels as the backbone is given
_LEAST_TILE = 512
_TILE_OF_PARALLAX = 75  # near things move further than most key points, and must stay within cells
_MOST_TURN = 30  # degrees, up to which the backbone sees the same thing


def photograph_changes(pair: ImagePair, weights: str) -> Changes:
    """Both boxes of a region are in shares of the whole after image."""
    whole = _changes_in(pair, weights)
    parallax = pair.motion.parallax * max(pair.size) if pair.motion else 0
    side, (_, _, width, height) = round(max(_LEAST_TILE, _TILE_OF_PARALLAX * parallax)), pair.box
    if (
        whole.method == "pixels"
        or whole.unrelated
        or pair.aligned is False
        or 1.5 * side > max(width, height)
    ):
        return whole
    boxes = tile_boxes(replace(pair, overlap=pair.box), (side, side))
    tiles = [_changes_in(x, weights) for x in map(pair.crop, boxes) if not x.is_empty]
    large = whole.regions or ()
    small = joined_across(
        [x for x in tile.regions or () if not any(_touch(x, other) for other in large)]
        for tile in tiles
    )
    return replace(
        whole, score=max(x.score or 0 for x in (whole, *tiles)), regions=(*large, *small)
    )


def _touch(one: Region, other: Region) -> bool:
    return any(overlap(one.box, box) for box in (other.box, other.was))


def pixel_changes(pair: ImagePair) -> list[Region] | None:
    """In the pixels of its box. None unless they can be compared one by one."""
    if pair.motion and pair.motion.parallax:
        return None
    images = pair.before.resize(pair.after.size), pair.after
    are_binary = are_scans(*(np.asarray(image.convert("L")) for image in images))
    before, after = map(np.asarray, images)
    return (scan_changes if are_binary else steady_changes)(before, after, pair.valid)


def features_of(images: Sequence[Image.Image], backbone: Dinov2Small, weights: str) -> np.ndarray:
    """[images, h, w, C], in the shape of the last image."""
    shape = math.sqrt(np.clip(images[-1].width / images[-1].height, 1 / 16, 16))
    spec = FeatureSpec(backbone, round(_SIDE / shape), round(_SIDE * shape))
    return _extractor(spec, weights).of_pixels(list(map(spec.read, images)))


def _changes_in(pair: ImagePair, weights: str) -> Changes:
    if (regions := pixel_changes(pair)) is None:
        return _by_features(pair, weights)
    frame = *np.divide(pair.box[:2], pair.size), *np.divide(1, pair.size)
    score = round(max((x.score for x in regions), default=0.0), 3)
    return Changes(score, "pixels", regions=tuple(within(x, frame) for x in regions))


def _by_features(pair: ImagePair, weights: str) -> Changes:
    from diffjax.detection.cells import compare_cells

    before, to_after = _before_view(pair)
    old, new = features_of([before, pair.after], _BACKBONE, weights)
    grid, cells = new.shape[:2], new.shape[1::-1]
    centres = (np.indices(grid)[::-1].reshape(2, -1).T + 0.5) / cells
    places = projected(np.linalg.inv(framing(pair.box, cells)) @ to_after, centres)
    valid = np.ones(grid, bool)
    if pair.valid is not None:
        shares = Image.fromarray(pair.valid).convert("L").resize(cells, Image.Resampling.BOX)
        valid = np.asarray(shares) >= min(128, np.asarray(shares).max())
    found = compare_cells(old, new, places, valid, bool(pair.motion and pair.motion.parallax))
    frame = *np.divide(pair.box[:2], pair.size), *np.divide(pair.box[2:], pair.size)
    if found.is_unrelated and not (pair.aligned or pair.part):
        regions = [replace(x, score=1.0, kind="altered") for x in found.regions]
        whole = Region((0, 0, 1, 1), 1.0)
        return Changes(1.0, "features", regions=tuple(regions) or (whole,), unrelated=True)
    entered = (within(Region(box, 0), pair.box).box for box in covering(found.entered))
    return Changes(
        round(found.score, 3),
        "features",
        regions=tuple(within(region, frame) for region in found.regions),
        not_compared=tuple(clipped(box, pair.size) for box in entered),
    )


def _before_view(pair: ImagePair) -> tuple[Image.Image, np.ndarray]:
    """With the homography from its shares to the after image's pixels.

    Warping blurs, and bends a scene that has depth, so it is a part of the before image as it is.
    """
    motion = pair.motion
    if not (motion and pair.as_read and motion.turn < _MOST_TURN):
        return pair.before, framing(pair.box, (1, 1))
    outline = projected(motion.matrix, corners_of(pair.box))
    size = np.minimum(np.ptp(outline, axis=0), motion.size)
    corner = outline.min(0).clip(0, motion.size - size)
    box: Box = clipped((*corner, *size), motion.size)
    picture, _ = pair.as_read.layers[0].read(box, (int(box[2]), int(box[3])))
    return picture, np.linalg.inv(motion.matrix) @ framing(box, (1, 1))


@functools.cache
def _weights(source: str) -> Weights:
    return _BACKBONE.load(source)


@functools.lru_cache(4)
def _extractor(spec: FeatureSpec, source: str) -> "Extractor":
    from diffjax.features.extractor import Extractor

    return Extractor(spec, _weights(source))
