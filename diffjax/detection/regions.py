"""Regions as they pass from a grid or a tile to the whole image."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from diffjax.images.boxes import around, touching
from diffjax.images.geometry import Homography, clipped
from diffjax.records import Box, Caption, Region, Result, Tile


def best_first(regions: Iterable[Region]) -> tuple[Region, ...]:
    return tuple(sorted(regions, key=lambda region: -region.score))


def joined_tiles(tiles: Sequence[Tile[Any]]) -> Any:
    """The result of the surest changed tile, with what all of them found."""
    results = [tile.result for tile in tiles]

    def urgency(result: Result) -> tuple[bool, float]:
        if result.changed and isinstance(result, Caption):
            return True, result.confidence or 0
        return result.changed, result.score or 0

    chief = replace(max(results, key=urgency), tiles=tuple(tiles))
    if isinstance(chief, Caption):
        highest = max((x.score for x in results if x.score is not None), default=None)
        chief = replace(chief, attention=None, change_probability=highest)
    if judged := [x.unfamiliar for x in results if x.unfamiliar is not None]:
        chief = replace(chief, unfamiliar=2 * sum(judged) > len(judged))
    entered = tuple(box for result in results for box in result.not_compared)
    chief = replace(chief, unrelated=all(x.unrelated for x in results), not_compared=entered)
    if chief.regions is not None:
        own = [x.regions or () for x in results]
        are_whole = any(region.outline for regions in own for region in regions)
        regions = best_first(itertools.chain(*own)) if are_whole else joined_across(own)
        chief = replace(chief, regions=regions)
    return chief


def joined_across(tiles: Iterable[Iterable[Region]]) -> tuple[Region, ...]:
    """Each tile's regions, with one for a change that crosses tiles."""
    owned = [(tile, region) for tile, regions in enumerate(tiles) for region in regions]
    joined: list[Region] = []
    for group in touching([region.box for _, region in owned]):
        pieces = [owned[i][1] for i in group]
        if len({owned[i][0] for i in group}) > 1:
            whole = replace(
                max(pieces, key=lambda piece: piece.box[2] * piece.box[3]),
                box=around([piece.box for piece in pieces]),
                score=max(piece.score for piece in pieces),
                before_box=around([piece.was for piece in pieces]),
                parts=tuple(box for piece in pieces for box in piece.footprint),
            )
            pieces = [whole]
        joined += pieces
    return best_first(joined)


def within(region: Region, frame: Box) -> Region:
    """From shares of the frame to the units that the frame is given in."""
    return _mapped(
        region,
        lambda box: tuple(np.add(np.multiply(box, frame[2:] * 2), (*frame[:2], 0, 0)).tolist()),
    )


def placed(
    regions: Iterable[Region], frame: Box, to_before: Homography, valid: np.ndarray | None = None
) -> tuple[Region, ...]:
    """From shares of a frame of the after image to each image's own, whole pixels.

    Each shrinks to those pixels of the frame that are `valid`, and goes if it has none.
    """
    size = int(frame[2]), int(frame[3])

    def in_pixels(box: Box) -> Box | None:
        left, top, width, height = clipped(np.multiply(box, size * 2), size)
        if valid is not None:
            rows, columns = np.nonzero(valid[top : top + height, left : left + width])
            if not len(rows):
                return None
            left, top = left + int(columns.min()), top + int(rows.min())
            width, height = int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1
        return left + int(frame[0]), top + int(frame[1]), width, height

    found = []
    for region in regions:
        if box := in_pixels(region.box):
            was = to_before.box(in_pixels(region.was) or box)
            parts = tuple(filter(None, map(in_pixels, region.parts)))
            found.append(
                Region(box, round(region.score, 3), region.kind, was, parts if parts[1:] else ())
            )
    return tuple(found)


def _mapped(region: Region, function: Callable[[Box], Any]) -> Region:
    parts = tuple(map(function, region.parts))
    return replace(region, box=function(region.box), before_box=function(region.was), parts=parts)
