"""A large pair as tiles of one size."""

import logging
from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np
from tqdm import tqdm

from diffjax.errors import DataError, SettingsError
from diffjax.images.pair import ImagePair
from diffjax.images.types import Box

logger = logging.getLogger(__name__)

OVERLAP = 0.25  # of a tile, where outlines are drawn: a house is then whole in one of them
_SMALLEST_TILE = 32
_MANY_TILES = 100
_LARGER = 1.5  # a map is tiled if it is so many times as wide or as high as a training image


def checked_tile(tile: int) -> int:
    if tile and not (isinstance(tile, Integral) and tile >= _SMALLEST_TILE):
        raise SettingsError(
            f"--tile={tile!r} must be a whole number of at least {_SMALLEST_TILE} pixels."
        )
    return int(tile or 0)  # JSON knows no NumPy integer


def tile_like_training(
    pair: ImagePair, metres: tuple[float, float] | None, pixels: tuple[float, float]
) -> tuple[int, int] | None:
    """The tile that shows as much ground as a training image, or else has as many pixels.

    None unless the pair is a larger map.
    """
    if not pair.ground:
        return None
    tile = np.array(pixels)
    if metres and pair.ground.is_on_earth:
        tile = np.divide(metres, pair.ground.pixel_metres)
    if (pair.size <= _LARGER * tile).all():
        return None
    if metres and tile.round().min() < _SMALLEST_TILE / 2:
        raise DataError(
            f"{pair.names} are too coarse for this run: its training images were "
            f"{metres[0]:,.0f} m wide, which is {tile[0]:.0f} pixels here. Use finer "
            "images, or choose the scale yourself with --tile=PIXELS."
        )
    return round(tile[0]), round(tile[1])


def tile_boxes(pair: ImagePair, tile: tuple[int, int], overlap: float = 0) -> list[Box]:
    """Row by row over the pair's extent, which is widened where it is less than a tile.

    The last of a row or column overlaps its neighbour further, and so keeps the scale.
    """

    def spans(axis: int) -> list[tuple[int, int]]:
        side = min(tile[axis], pair.size[axis])
        length = max(side, int(pair.extent[axis + 2]))
        first = min(int(pair.extent[axis]), pair.size[axis] - length)
        starts = [*range(0, length - side, side - int(overlap * side)), length - side]
        return [(first + start, side) for start in starts]

    return [(left, top, wide, high) for top, high in spans(1) for left, wide in spans(0)]


def tiles_at(pair: ImagePair, boxes: Sequence[Box], total: int) -> Iterator[ImagePair]:
    """Those that hold any data. The others of `total` tiles are done already."""
    done = total - len(boxes)
    if boxes and total >= _MANY_TILES:
        earlier = f", of which {done:,} are done already" * bool(done)
        logger.info("%s tiles of %dx%d pixels%s.", f"{total:,}", *boxes[0][2:], earlier)
    bar = tqdm(boxes, total=total, initial=done, unit="tile", disable=None, leave=False, delay=1)
    return (tile for tile in map(pair.crop, bar) if not tile.is_empty)
