"""From a score for each cell of a grid to boxes."""

from collections.abc import Iterable, Iterator

import numpy as np

from diffjax.records import Box, Region

MOST_REGIONS = 12  # of one grid
_LEAST_FILL = 0.6  # a box that is emptier, such as one around a bent road, is cut in two

Block = tuple[slice, slice]


def regions_of(scores: np.ndarray, threshold: float) -> tuple[Region, ...]:
    """Boxes around the cells above the threshold, in shares of the grid's width and height."""
    from scipy import ndimage  # which is slow to import

    patches, _ = ndimage.label(scores > threshold)
    rows, columns = scores.shape
    found = []
    for number, block in enumerate(ndimage.find_objects(patches), start=1):
        cells = patches == number
        for down, across in _filled_blocks(cells, block):
            height, width = down.stop - down.start, across.stop - across.start
            box = (across.start / columns, down.start / rows, width / columns, height / rows)
            found.append(Region(box, float(scores[down, across][cells[down, across]].max())))
    return best_first(found)[:MOST_REGIONS]


def best_first(regions: Iterable[Region]) -> tuple[Region, ...]:
    return tuple(sorted(regions, key=lambda region: -region.score))


def placed(regions: Iterable[Region], within: Box) -> tuple[Region, ...]:
    """Regions in shares of `within` -> in whole pixels of the image that it is a part of."""
    left, top, width, height = within

    def in_pixels(x: float, y: float, wide: float, high: float) -> Box:
        x1, y1 = (
            int(left + min(round(x * width), width - 1)),
            int(top + min(round(y * height), height - 1)),
        )
        x2, y2 = round(left + (x + wide) * width), round(top + (y + high) * height)
        return x1, y1, max(1, x2 - x1), max(1, y2 - y1)

    return tuple(Region(in_pixels(*region.box), round(region.score, 3)) for region in regions)


def _filled_blocks(cells: np.ndarray, block: Block) -> Iterator[Block]:
    if cells[block].mean() >= _LEAST_FILL:
        yield block
        return
    down, across = block
    cuts = [
        *(((slice(down.start, i), across), (slice(i, down.stop), across)) for i in _inner(down)),
        *(((down, slice(across.start, i)), (down, slice(i, across.stop))) for i in _inner(across)),
    ]
    halves = ([_tightened(cells, half) for half in cut] for cut in cuts)
    for half in min(halves, key=lambda two: sum(cells[half].size for half in two)):
        yield from _filled_blocks(cells, half)


def _inner(span: slice) -> range:
    return range(span.start + 1, span.stop)


def _tightened(cells: np.ndarray, block: Block) -> Block:
    down, across = (
        slice(span.start + int(used.min()), span.start + int(used.max()) + 1)
        for span, used in zip(block, np.nonzero(cells[block]), strict=True)
    )
    return down, across
