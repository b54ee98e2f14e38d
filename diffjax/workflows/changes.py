"""Where two images differ, with no training: by the distance between DINOv2's features."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from diffjax.backbones.catalog import BACKBONES
from diffjax.features.extractor import Extractor
from diffjax.features.scenes import Framing
from diffjax.features.spec import FeatureSpec
from diffjax.finding.distance import distances_of, distant_regions
from diffjax.finding.regions import best_first, placed
from diffjax.images import Levels
from diffjax.records import Changes, Region, Weights
from diffjax.versions import explaining_failed_imports

_BACKBONE = BACKBONES.find("dinov2_small")()
_PIXELS = 308**2
_DECIDING_CELLS = 8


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
    scene = Framing(spec, tile=tile).scene((before, after))
    extractor = Extractor(spec, _weights(weights))

    def by_tile() -> Iterator[tuple[float, tuple[Region, ...]]]:
        for box, view in zip(scene.boxes, scene.views, strict=True):
            distances = distances_of(*extractor.of_pixels(view).astype(np.float32))
            score = np.sort(distances, None)[-_DECIDING_CELLS:].mean()
            yield float(score), placed(distant_regions(distances), box)

    scores, regions = zip(*by_tile(), strict=True)
    found = best_first(region for own in regions for region in own)
    return Changes(round(max(scores), 3), found, aligned), before, after
