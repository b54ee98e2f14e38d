"""The strongest few changes of a pair's pixels, each measured and cut out of both images."""

import math

import numpy as np

from diffjax.images.comparison import Patch, PixelChanges

CROP = 36  # pixels a side; the network reads a little less, so that training can shift it
# The first four are the box's centre and size, in shares of the image. The last is the same in all
# of a pair's rows: 1 for a steady scene, and near 0 where light or season alter every pixel.
MEASURES = 21
PROPOSAL_SIZE = MEASURES + CROP * CROP * 6
_OF_PEAK = 0.6  # the strength down to which a patch's pixels are measured
_SURROUNDINGS, _SMALLEST_VIEW = 1.6, 28


def proposals_of(changes: PixelChanges, most: int) -> np.ndarray:
    """[most, PROPOSAL_SIZE], the strongest first, and then empty ones."""
    both, rows = np.dstack(changes.images), np.zeros((most, PROPOSAL_SIZE), np.float16)
    size, rows[:, MEASURES - 1] = list(both.shape[1::-1]), changes.steadiness
    for row, patch in zip(rows, sorted(changes.patches, key=_salience, reverse=True), strict=False):
        core = patch.mask & (patch.strength >= _OF_PEAK * patch.strength[patch.mask].max())
        points = np.argwhere(core)[:, ::-1] + patch.box[:2]
        colours = both[patch.block][core] / 127.5 - 1
        contrast = np.abs(colours[:, 3:] - colours[:, :3]).mean() / 2
        looks = 2 * _salience(patch) - 1, contrast, *colours.mean(0)
        row[: MEASURES - 1] = *_geometry(points, size), *looks
        row[MEASURES:] = _crop(both, points).ravel() / 127.5 - 1
    return rows


def _salience(patch: Patch) -> float:
    """Its peak, and a little more for a broad one, so that a long ragged edge does not win."""
    import cv2

    strength, beyond = patch.strength * patch.mask, cv2.BORDER_CONSTANT
    peaks = cv2.GaussianBlur(strength, (0, 0), 1, borderType=beyond)
    return float((peaks + cv2.blur(strength, (15, 15), borderType=beyond) / 10).max())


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
