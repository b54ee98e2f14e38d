"""Where two images differ, with no training: by their pixels, or else by DINOv2's features."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from diffjax.backbones.catalog import Dinov2Small
from diffjax.detection.distance import distant_regions
from diffjax.detection.regions import best_first, joined_tiles, placed
from diffjax.errors import SettingsError
from diffjax.features.spec import FeatureSpec
from diffjax.images import Levels, image_key
from diffjax.images.comparison import RENDERING, PixelChanges, compare_pixels
from diffjax.images.pair import ImagePair
from diffjax.records import Changes, Region, Tile, Weights

if TYPE_CHECKING:
    from diffjax.features.extractor import Extractor

USUAL_THRESHOLD = 0.3  # other light alone scores less
_BACKBONE = Dinov2Small()
_PIXELS = 308**2
_LARGEST_WHOLE_MAP, _TILE_OF_MAPS = 4096**2, 512


@dataclass(frozen=True)
class UntrainedDetector:
    """A `pipeline.Model` whose batch is one pair. It imports JAX only for a photograph."""

    levels: Levels = Levels()  # noqa: RUF009 (it is frozen)
    weights: str = ""  # DINOv2-small's
    threshold: float = USUAL_THRESHOLD

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise SettingsError(f"--threshold={self.threshold} must be a score from 0 to 1.")

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(_BACKBONE, 0, 0, levels=self.levels)

    def identity(self) -> str:
        file = Path(self.weights).expanduser()
        return repr(replace(self, weights=image_key(file)) if file.is_file() else self)

    def tile_for(self, pair: ImagePair) -> tuple[int, int] | None:
        """The whole of a map's common ground is one tile, unless it is vast."""
        if not pair.ground:
            return None
        side = _TILE_OF_MAPS if math.prod(pair.size) > _LARGEST_WHOLE_MAP else max(pair.size)
        return side, side

    def encode(self, pairs: Iterable[ImagePair]) -> Iterator[ImagePair]:
        return iter(pairs)

    def map(self, work: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        return map(work, batches)

    def detect(self, pair: ImagePair) -> list[Changes]:
        before, after = np.asarray(pair.before.resize(pair.after.size)), np.asarray(pair.after)
        if (pixels := compare_pixels(before, after, RENDERING, pair.valid)).steadiness:
            regions = _regions_of(pixels)
            method, score = "pixels", regions[0].score if regions else 0.0
        else:
            method, (score, regions) = "features", self._by_features(pair)
        found = Changes(round(score, 3), method, regions=placed(regions, pair.box, pair.valid))
        return [decided(found, self.threshold)]

    def _by_features(self, pair: ImagePair) -> tuple[float, tuple[Region, ...]]:
        shape = math.sqrt(np.clip(pair.after.width / pair.after.height, 1 / 16, 16))
        spec = FeatureSpec(_BACKBONE, round(_PIXELS**0.5 / shape), round(_PIXELS**0.5 * shape))
        pixels = [spec.read(pair.before), spec.read(pair.after)]
        return distant_regions(*_extractor(spec, self.weights).of_pixels(pixels).astype(np.float32))


def decided(found: Changes, threshold: float) -> Changes:
    """With the verdict: a region reaches the threshold. By features, only a tile has a score."""
    if found.tiles:
        tiles = [Tile(x.box, decided(x.result, threshold)) for x in found.tiles]
        return replace(joined_tiles(tiles), aligned=found.aligned)
    scores = {x: x.score if found.method == "pixels" else found.score for x in found.regions or ()}
    regions = tuple(region for region, score in scores.items() if (score or 0) >= threshold)
    return replace(found, changed=bool(regions), regions=regions)


def _regions_of(pixels: PixelChanges) -> tuple[Region, ...]:
    """In shares of the image. Each shrinks to the pixels that differ, since blurring spreads it."""

    def gaps(block: Any) -> np.ndarray:
        return np.abs(np.subtract(*(x[block] for x in pixels.images), dtype=np.int16)).max(-1)

    plain_gap = max(RENDERING.noise_level, 2 * np.quantile(gaps(np.s_[::4, ::4]), 0.95))
    size, regions = pixels.images[1].shape[1::-1], []
    for patch in pixels.patches:
        own, peak = gaps(patch.block) * patch.mask, float(patch.strength[patch.mask].max())
        points = np.argwhere(own >= min(plain_gap, own.max() / 4))[:, ::-1] + patch.box[:2]
        box = *points.min(0) / size, *(np.ptp(points, axis=0) + 1) / size
        regions.append(Region(box, peak / (1 + peak)))
    return best_first(regions)


@functools.cache
def _weights(source: str) -> Weights:
    return _BACKBONE.load(source)


@functools.lru_cache(4)
def _extractor(spec: FeatureSpec, source: str) -> "Extractor":
    from diffjax.features.extractor import Extractor

    return Extractor(spec, _weights(source))
