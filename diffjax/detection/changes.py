"""Where two images differ, with no training: by their pixels, or else by DINOv2's features."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from diffjax.backbones.catalog import BACKBONES
from diffjax.detection.distance import distant_regions
from diffjax.detection.pixels import pixel_regions
from diffjax.detection.regions import USUAL_THRESHOLD, joined_across_tiles, placed
from diffjax.errors import SettingsError
from diffjax.features.canvas import Canvas, Window
from diffjax.features.extractor import Extractor
from diffjax.features.scenes import Framing
from diffjax.features.spec import FeatureSpec
from diffjax.features.tiling import Tiling
from diffjax.images import Levels
from diffjax.records import Changes, Region, Weights
from diffjax.versions import explaining_failed_imports

_BACKBONE = BACKBONES.find("dinov2_small")()
_PIXELS = 308**2
_LARGEST_WHOLE_MAP, _TILE_OF_MAPS = 4096**2, 512


@functools.cache
def _weights(source: str) -> Weights:
    return _BACKBONE.load(source)


@functools.lru_cache(4)
def _extractor(spec: FeatureSpec, source: str) -> Extractor:
    return Extractor(spec, _weights(source))


class Comparison(NamedTuple):
    """Of one tile, or of a pair that is not tiled, before any threshold."""

    score: float
    regions: tuple[Region, ...]
    method: str  # "pixels" or "features"


class Comparer:
    def __init__(self, align: bool, tile: int, levels: Levels, weights: str, threshold: float):
        if not 0 <= threshold <= 1:
            raise SettingsError(f"--threshold={threshold} must be a score from 0 to 1.")
        self.framing = Framing(FeatureSpec(_BACKBONE, 0, 0, levels=levels), align, tile)
        self.weights, self._threshold = weights, threshold

    def tiling(self, canvas: Canvas) -> Tiling:
        is_vast = canvas.ground and math.prod(canvas.size) > _LARGEST_WHOLE_MAP
        side = self.framing.tile or (_TILE_OF_MAPS if is_vast else max(canvas.size))
        return Tiling.of(canvas, (side, side))

    def compared(self, windows: Iterator[Window]) -> Iterator[Comparison]:
        for box, before, after, measured in windows:
            if (regions := pixel_regions(before, after, measured)) is not None:
                method, score = "pixels", regions[0].score if regions else 0.0
            else:
                method, (score, regions) = "features", self._by_features(before, after)
            yield Comparison(round(score, 3), placed(regions, box, measured), method)

    def counted(self, found: Comparison) -> tuple[Region, ...]:
        """The regions that reach the threshold. By features, only the whole tile has a score."""
        if found.score < self._threshold:
            return ()
        least = self._threshold if found.method == "pixels" else 0
        return tuple(region for region in found.regions if region.score >= least)

    def summed_up(self, tiles: list[Comparison], aligned: bool | None) -> Changes:
        regions = joined_across_tiles(map(self.counted, tiles))
        return Changes(max(tile.score for tile in tiles), regions, aligned)

    def changes(self, canvas: Canvas) -> Changes:
        tiles = self.tiling(canvas).examined(self.compared)
        return self.summed_up(list(tiles.values()), canvas.aligned)

    def _by_features(
        self, before: Image.Image, after: Image.Image
    ) -> tuple[float, tuple[Region, ...]]:
        shape = math.sqrt(np.clip(after.width / after.height, 1 / 16, 16))
        spec = FeatureSpec(_BACKBONE, round(_PIXELS**0.5 / shape), round(_PIXELS**0.5 * shape))
        grids = _extractor(spec, self.weights).of_pixels([spec.read(before), spec.read(after)])
        return distant_regions(*grids.astype(np.float32))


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
    threshold: float = USUAL_THRESHOLD,
) -> Changes:
    """The changed regions of two paths, PIL images, arrays or files' bytes. It needs no run.

    What scores under `threshold` gets no region.
    """
    comparer = Comparer(align, tile, Levels(bands, value_range), weights, threshold)
    found = comparer.changes(comparer.framing.canvas(before, after))
    return found.with_images(before, after, Levels(bands, value_range))


def compare(
    before: Any, after: Any, align: bool, tile: int, levels: Levels, weights: str
) -> tuple[Changes, Image.Image, Image.Image]:
    """Also returns the two images as they were compared."""
    comparer = Comparer(align, tile, levels, weights, USUAL_THRESHOLD)
    canvas = comparer.framing.canvas(before, after)
    return comparer.changes(canvas), *canvas.whole()[1:3]
