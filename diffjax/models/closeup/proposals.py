"""Where two images' pixels differ: a few places, each measured and cut out of both images."""

import math
from collections.abc import Iterator

import numpy as np

from diffjax.images.comparison import comparable, difference_of

CROP = 36  # pixels a side; the network reads a little less, so that training can shift it
# The first four are the box's centre and size, in shares of the image. The last is the same in all
# of a pair's rows: 1 for a steady scene, and near 0 where light or season alter every pixel.
MEASURES = 21
PROPOSAL_SIZE = MEASURES + CROP * CROP * 6
_LEAST_PEAK = 0.15
_OF_PEAK = 0.6  # the difference down to which pixels belong to a patch
_SURROUNDINGS, _SMALLEST_VIEW = 1.6, 28


def find_proposals(before: np.ndarray, after: np.ndarray, most: int) -> np.ndarray:
    """[most, PROPOSAL_SIZE], the strongest first, and then empty ones."""
    before, after = comparable(before, after)
    size = list(after.shape[1::-1])
    both, rows = np.dstack([before, after]), np.zeros((most, PROPOSAL_SIZE), np.float16)
    difference, rows[:, MEASURES - 1] = difference_of(before, after)
    for row, (inside, strength) in zip(rows, _patches(difference), strict=False):
        points, colours = np.argwhere(inside)[:, ::-1], both[inside] / 127.5 - 1
        contrast = np.abs(colours[:, 3:] - colours[:, :3]).mean() / 2
        row[: MEASURES - 1] = *_geometry(points, size), 2 * strength - 1, contrast, *colours.mean(0)
        row[MEASURES:] = _crop(both, points).ravel() / 127.5 - 1
    return rows


def _patches(difference: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Masks and their strengths, peak by peak, so that a ragged edge joins no two of them."""
    import cv2

    reach = np.ones((2 * max(2, round(max(difference.shape) / 80)) + 1,) * 2, np.uint8)
    difference = difference.copy()
    strengths = cv2.GaussianBlur(difference, (0, 0), 1) + cv2.blur(difference, (15, 15)) / 10
    while True:
        peak = np.unravel_index((strengths * (difference > 0)).argmax(), difference.shape)
        if difference[peak] < _LEAST_PEAK:
            return
        high = difference >= _OF_PEAK * difference[peak]
        _, labels = cv2.connectedComponents(cv2.dilate(high.astype(np.uint8), reach))
        around = labels == labels[peak]
        yield around & high, float(strengths[peak])
        difference[cv2.dilate(around.astype(np.uint8), reach) > 0] = 0


def _geometry(points: np.ndarray, size: list[int]) -> list[float]:
    """The box; then sizes, proportions and the slant, on scales of about -1 to 1."""
    extent = np.ptp(points, axis=0) + 1
    centre, (width, height) = points.min(0) + extent / 2, extent
    (across, slant), (_, down) = np.cov(points.T, bias=True) + np.eye(2) / 12
    spread = across + down
    sizes = np.log([width, height, math.sqrt(len(points))] / np.sqrt(np.prod(size))) / 2 + 1.2
    shape = [math.log(width / height), (across - down) / spread, 2 * slant / spread]
    fill = len(points) / (width * height)
    return [*centre / size, *extent / size, *sizes, *shape, math.hypot(*shape[1:]), 2 * fill - 1]


def _crop(both: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A small change at about the images' own resolution; a large one shrunk to fit."""
    import cv2

    side = max(_SMALLEST_VIEW, round(_SURROUNDINGS * (np.ptp(points, axis=0).max() + 1)))
    left, top = (points.min(0) + points.max(0) + 1 - side) // 2
    cut = both.take(range(top, top + side), 0, mode="clip").take(
        range(left, left + side), 1, mode="clip"
    )
    return np.dstack(
        [cv2.resize(x, (CROP, CROP), interpolation=cv2.INTER_AREA) for x in np.dsplit(cut, 2)]
    )
