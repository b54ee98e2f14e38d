"""Where two images differ, with no training: by their pixels, or else by DINOv2's features."""

import functools
import math
from typing import Any

import numpy as np
from PIL import Image

from diffjax.backbones.catalog import BACKBONES
from diffjax.detection.distance import distant_regions
from diffjax.detection.pixels import pixel_regions
from diffjax.detection.regions import best_first, placed
from diffjax.features.extractor import Extractor
from diffjax.features.scenes import Framing, tiles_of
from diffjax.features.spec import FeatureSpec
from diffjax.images import Levels
from diffjax.records import Box, Changes, Region, Weights
from diffjax.versions import explaining_failed_imports

_BACKBONE = BACKBONES.find("dinov2_small")()
_PIXELS = 308**2


@functools.cache
def _weights(source: str) -> Weights:
    return _BACKBONE.load(source)


@explaining_failed_imports()
def changes(
    before: Any,
    after: Any,
    *,
    align: bool = False,
    tile: int = 0,
    bands: str = "",
    value_range: str = "",
    weights: str = "",
) -> Changes:
    """The changed regions of two paths, PIL images, arrays or files' bytes. It needs no run."""
    return compare(before, after, align, tile, Levels(bands, value_range), weights)[0]


def compare(
    before: Any, after: Any, align: bool, tile: int, levels: Levels, weights: str
) -> tuple[Changes, Image.Image, Image.Image]:
    """Also returns the two images as they were compared."""
    whole = Framing(FeatureSpec(_BACKBONE, 0, 0, levels=levels), align, tile)
    before, after, aligned = whole.pictures(before, after)
    width, height = (min(side, tile or side) for side in after.size)
    shape = math.sqrt(np.clip(width / height, 1 / 16, 16))
    spec = FeatureSpec(_BACKBONE, round(_PIXELS**0.5 / shape), round(_PIXELS**0.5 * shape))
    resized = before if before.size == after.size else before.resize(after.size)
    extractor = functools.cache(lambda: Extractor(spec, _weights(weights)))  # pixels may do

    def within(box: Box) -> tuple[float, tuple[Region, ...]]:
        corners = (*box[:2], box[0] + width, box[1] + height)
        parts = resized.crop(corners), after.crop(corners)
        if (regions := pixel_regions(*parts)) is not None:
            score = regions[0].score if regions else 0.0
        else:
            grids = extractor().of_pixels(list(map(spec.read, parts)))
            score, regions = distant_regions(*grids.astype(np.float32))
        return score, placed(regions, box)

    scores, regions = zip(*map(within, tiles_of(after.size, tile or max(after.size))), strict=True)
    found = best_first(region for own in regions for region in own)
    return Changes(round(max(scores), 3), found, aligned), before, after
