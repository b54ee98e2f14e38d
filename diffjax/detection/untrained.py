"""Where two images differ, with no training: by their pixels, or else by DINOv2's features."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from diffjax.backbones.catalog import Dinov2Small
from diffjax.detection.regions import best_first, joined_tiles, placed
from diffjax.errors import DataError, SettingsError
from diffjax.features.spec import FeatureSpec
from diffjax.images import Levels, image_key
from diffjax.images.pair import ImagePair
from diffjax.images.whole import read_whole, reading_warnings
from diffjax.records import Changes, Region, Result, Tile

USUAL_THRESHOLD = 0.5  # which is where a difference exceeds what is tolerated
_TILE_METRES, _TILE_PIXELS = 128, (256, 2048)  # of a map: a house is then a few cells wide


@dataclass(frozen=True)
class UntrainedDetector:
    """A `pipeline.Model` whose batch is one pair. It imports JAX only for a photograph."""

    levels: Levels = Levels()  # noqa: RUF009 (it is frozen)
    weights: str = ""  # DINOv2-small's
    threshold: float = USUAL_THRESHOLD

    compares_pages = True
    pairs_at_once = 32  # so that some are read while others are compared

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise SettingsError(f"--threshold={self.threshold} must be a score from 0 to 1.")

    @property
    def spec(self) -> FeatureSpec:
        return FeatureSpec(Dinov2Small(), 0, 0, levels=self.levels)

    def identity(self) -> str:
        file = Path(self.weights).expanduser()
        return repr(replace(self, weights=image_key(file)) if file.is_file() else self)

    def read(self, before: Any, after: Any) -> ImagePair:
        return read_whole(before, after, self.levels)

    def warnings(self, images: list[Path]) -> list[str]:
        return reading_warnings(images, self.levels)

    def tile_for(self, pair: ImagePair) -> tuple[int, int] | None:
        if not pair.ground:
            return None
        metres = pair.ground.pixel_metres if pair.ground.is_on_earth else (np.inf, np.inf)
        width, height = np.divide(_TILE_METRES, metres).clip(*_TILE_PIXELS).round().astype(int)
        return int(width), int(height)

    def outlines(self, pair: ImagePair) -> bool:
        return bool(pair.ground)

    def joined(self, pair: ImagePair, tiles: Sequence[Tile[Any]]) -> Result | DataError:
        return self._outlined(pair, tiles) if pair.ground else joined_tiles(tiles)

    def _outlined(self, pair: ImagePair, tiles: Sequence[Tile[Any]]) -> Changes:
        from diffjax.detection.outlines import outlines_of, with_phrase

        outlines = outlines_of(tiles, pair.to_before, pair.ground)
        regions = tuple(with_phrase(x, pair.box, pair.ground) for x in outlines)
        method = min(getattr(tile.result, "method", "") for tile in tiles)
        found = Changes(regions[0].score if regions else 0.0, method, regions=regions)
        return decided(found, self.threshold)

    def encode(self, pairs: Iterable[ImagePair]) -> Iterator[ImagePair]:
        return iter(pairs)

    def map(self, work: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        return map(work, batches)

    def detect(self, pair: ImagePair) -> list[Changes]:
        from diffjax.detection.photographs import photograph_changes

        if pair.ground:
            from diffjax.detection.overhead import tile_changes

            return [tile_changes(pair, self.weights)]
        if pair.is_page:
            regions = best_first(replace(x, score=round(x.score, 3)) for x in _on_page(pair))
            found = Changes(regions[0].score if regions else 0.0, "pixels", regions=regions)
        else:
            found = photograph_changes(pair, self.weights)
            regions = placed(found.regions or (), (0, 0, *pair.size), pair.to_before)
            found = replace(found, regions=best_first(regions))
        return [decided(found, self.threshold)]


def _on_page(pair: ImagePair) -> list[Region]:
    from diffjax.detection.pages import page_changes

    if pair.is_one_picture:
        return []
    (before, _), (after, valid) = (
        x.read((0, 0, *x.size), x.size) for x in (pair.as_read or pair).layers
    )
    density = pair.motion.entries[0] if pair.motion else 1
    return page_changes(np.asarray(before), np.asarray(after), valid, density, bool(pair.aligned))


def decided(found: Changes, threshold: float) -> Changes:
    """With the verdict: a region reaches the threshold."""
    if found.tiles:
        tiles = [Tile(x.box, decided(x.result, threshold)) for x in found.tiles]
        return replace(joined_tiles(tiles), **found.matching)
    regions = tuple(region for region in found.regions or () if region.score >= threshold)
    return replace(found, changed=bool(regions), regions=regions)
