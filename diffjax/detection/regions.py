"""From a score for each cell of a grid to boxes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from diffjax.images.boxes import around, touching
from diffjax.records import Box, Caption, Region, Result, Tile

MOST_REGIONS = 12  # of one grid
FILL = 0.9  # a box that is emptier, such as one around a bent road, is cut in two
_LEAST_SAVING = 4  # cells that a cut must leave out

Block = tuple[slice, slice]
Part = tuple[np.ndarray, Block]  # a patch of cells that touch, and a box around some of them


def regions_of(scores: np.ndarray, cells: np.ndarray, fill: float = FILL) -> tuple[Region, ...]:
    """Boxes around the cells, in shares of the grid. While there is room, loose ones are cut."""
    parts = sorted(_parts(cells), key=lambda part: -scores[part[1]][part[0][part[1]]].sum())
    del parts[MOST_REGIONS:]

    def saving(part: Part) -> float:
        patch, block = part
        if patch[block].mean() >= fill:
            return 0
        return patch[block].size - sum(patch[half].size for half in _halves(patch, block))

    savings = list(map(saving, parts))
    while len(parts) < MOST_REGIONS and max(savings, default=0) >= _LEAST_SAVING:
        loosest = int(np.argmax(savings))
        (patch, block), _ = parts.pop(loosest), savings.pop(loosest)
        parts += [(patch, half) for half in _halves(patch, block)]
        savings += map(saving, parts[-2:])
    return best_first(_region(scores, *part) for part in parts)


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
    if chief.unfamiliar is not None:
        chief = replace(chief, unfamiliar=2 * sum(bool(x.unfamiliar) for x in results) > len(tiles))
    if chief.regions is not None:
        chief = replace(chief, regions=_joined_across(x.regions or () for x in results))
    return chief


def _joined_across(tiles: Iterable[Iterable[Region]]) -> tuple[Region, ...]:
    """Each tile's regions, with one box around those of a change that crosses tiles."""
    owned = [(tile, region) for tile, regions in enumerate(tiles) for region in regions]
    joined: list[tuple[int, Region]] = []
    for group in touching([region.box for _, region in owned]):
        parts = [owned[i][1] for i in group]
        if len({owned[i][0] for i in group}) > 1:
            parts = [Region(around([p.box for p in parts]), max(p.score for p in parts))]
        joined += zip(group, parts, strict=False)
    return best_first(region for _, region in sorted(joined))


def placed(
    regions: Iterable[Region], within: Box, valid: np.ndarray | None = None
) -> tuple[Region, ...]:
    """Regions in shares of `within` -> in whole pixels of the image that it is a part of.

    Each shrinks to those pixels of `within` that are `valid`, and goes if it has none.
    """
    left, top, width, height = within

    def span(start: float, length: float, side: float) -> slice:
        first = int(min(round(start * side), side - 1))
        return slice(first, max(first + 1, round((start + length) * side)))

    found = []
    for region in regions:
        x, y, wide, high = region.box
        down, across = block = span(y, high, height), span(x, wide, width)
        if valid is not None:
            if not valid[block].any():
                continue
            down, across = _tightened(valid, block)
        size = across.stop - across.start, down.stop - down.start
        box = int(left + across.start), int(top + down.start), *size
        found.append(Region(box, round(region.score, 3)))
    return tuple(found)


def _parts(cells: np.ndarray) -> Iterator[Part]:
    from scipy import ndimage  # which is slow to import

    patches, _ = ndimage.label(cells)
    for number, block in enumerate(ndimage.find_objects(patches), start=1):
        yield patches == number, block


def _region(scores: np.ndarray, patch: np.ndarray, block: Block) -> Region:
    (rows, columns), (down, across) = scores.shape, block
    height, width = down.stop - down.start, across.stop - across.start
    box = (across.start / columns, down.start / rows, width / columns, height / rows)
    return Region(box, float(scores[block][patch[block]].max()))


def _halves(cells: np.ndarray, block: Block) -> list[Block]:
    """After the cut that leaves the smallest two boxes."""
    down, across = block
    cuts = [
        *(((slice(down.start, i), across), (slice(i, down.stop), across)) for i in _inner(down)),
        *(((down, slice(across.start, i)), (down, slice(i, across.stop))) for i in _inner(across)),
    ]
    halves = ([_tightened(cells, half) for half in cut] for cut in cuts)
    return min(halves, key=lambda two: sum(cells[half].size for half in two))


def _inner(span: slice) -> range:
    return range(span.start + 1, span.stop)


def _tightened(cells: np.ndarray, block: Block) -> Block:
    down, across = (
        slice(span.start + int(used.min()), span.start + int(used.max()) + 1)
        for span, used in zip(block, np.nonzero(cells[block]), strict=True)
    )
    return down, across
