"""Boxes that touch, surround others, or cover a mask."""

from collections.abc import Sequence

import numpy as np

from diffjax.images.types import Box

_ROUNDING = 1e-9


def touching(boxes: Sequence[Box]) -> list[list[int]]:
    """The boxes' numbers, in groups that overlap or share an edge. A corner is not enough."""
    corners = np.reshape(boxes, (-1, 4))
    order = np.argsort(corners[:, 0], kind="stable")
    starts, ends = corners[order, :2], corners[order, :2] + corners[order, 2:]
    reaches = np.searchsorted(starts[:, 0], ends[:, 0] + _ROUNDING, side="right")
    groups = [[int(number)] for number in order]  # Those that touch share one list.
    place = np.argsort(order)
    for i, reach in enumerate(reaches):
        shared = np.minimum(ends[i], ends[i:reach]) - np.maximum(starts[i], starts[i:reach])
        for j in i + np.flatnonzero((shared >= -_ROUNDING).all(1) & (shared > _ROUNDING).any(1)):
            small, large = sorted((groups[i], groups[j]), key=len)
            if small is not large:
                large += small
                for number in small:
                    groups[place[number]] = large
    return sorted(map(sorted, {id(group): group for group in groups}.values()))


def around(boxes: Sequence[Box]) -> Box:
    left, top = (min(box[axis] for box in boxes) for axis in (0, 1))
    right, bottom = (max(box[axis] + box[axis + 2] for box in boxes) for axis in (0, 1))
    return left, top, right - left, bottom - top


def overlap(one: Box, other: Box) -> float:
    """The area that both cover."""
    wide, high = (
        min(one[i] + one[i + 2], other[i] + other[i + 2]) - max(one[i], other[i]) for i in (0, 1)
    )
    return max(0, wide) * max(0, high)


def spans_of(flags: np.ndarray) -> list[tuple[int, int]]:
    """The start and the end of each run of true values."""
    bounds = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(bounds[::2], bounds[1::2], strict=True))


def covering(cells: np.ndarray) -> list[Box]:
    """Boxes that cover just the true cells, in shares of their grid."""
    (rows, columns), boxes = cells.shape, []
    tops: dict[tuple[int, int], int] = {}
    for row in range(rows + 1):
        spans = spans_of(cells[row]) if row < rows else []
        for (left, right), top in tops.items():
            if (left, right) not in spans:
                boxes.append(
                    (left / columns, top / rows, (right - left) / columns, (row - top) / rows)
                )
        tops = {span: tops.get(span, row) for span in spans}
    return boxes
