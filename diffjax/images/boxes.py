"""Boxes that touch are parts of one change."""

from collections.abc import Sequence

import numpy as np

from diffjax.images.types import Box


def touching(boxes: Sequence[Box]) -> list[list[int]]:
    """The boxes' numbers, in groups that overlap or share an edge. A corner is not enough."""
    from scipy.cluster.hierarchy import DisjointSet  # which is slow to import

    corners = np.reshape(boxes, (-1, 4))
    order = np.argsort(corners[:, 0], kind="stable")
    starts, ends = corners[order, :2], corners[order, :2] + corners[order, 2:]
    reaches = np.searchsorted(starts[:, 0], ends[:, 0], side="right")
    groups = DisjointSet(range(len(boxes)))
    for i, reach in enumerate(reaches):
        shared = np.minimum(ends[i], ends[i:reach]) - np.maximum(starts[i], starts[i:reach])
        for j in np.flatnonzero((shared >= 0).all(1) & shared.any(1)):
            groups.merge(int(order[i]), int(order[i + j]))
    return sorted(map(sorted, groups.subsets()))


def around(boxes: Sequence[Box]) -> Box:
    left, top = (min(box[axis] for box in boxes) for axis in (0, 1))
    right, bottom = (max(box[axis] + box[axis + 2] for box in boxes) for axis in (0, 1))
    return left, top, right - left, bottom - top
