"""Where two images' pixels differ: a few places, each measured and cut out of both images."""

import math

import numpy as np

CROP = 36  # pixels a side; the network reads a little less, so that training can shift it
MEASURES = 20  # the first four are the box's centre and size, in shares of the image
PROPOSAL_SIZE = MEASURES + CROP * CROP * 6
_MOST_PIXELS = 1024**2
_SHAKE = 3  # pixels by which a fixed camera may have moved
_LEAST_DIFFERENCE = 16  # of 255: more than noise and compression leave
_SURROUNDINGS, _SMALLEST_VIEW = 1.8, 20


def find_proposals(before: np.ndarray, after: np.ndarray, most: int) -> np.ndarray:
    """[most, PROPOSAL_SIZE], the strongest first, and then zeros."""
    import cv2

    zoom = min(1, math.sqrt(_MOST_PIXELS / (after.shape[0] * after.shape[1])))
    size = [max(1, round(side * zoom)) for side in after.shape[1::-1]]
    before, after = (cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in (before, after))
    before = _matched(before, after)
    difference = _difference(before, after)
    # Where light or season alter every pixel, little stands out, and that is as it should be.
    differs = difference > max(_LEAST_DIFFERENCE, 3 * np.quantile(difference[::2, ::2], 0.75))
    reach = np.ones((2 * max(2, round(max(size) / 80)) + 1,) * 2, np.uint8)
    count, labels = cv2.connectedComponents(cv2.dilate(differs.astype(np.uint8), reach))
    labels *= differs
    strengths = np.bincount(labels.ravel(), (difference * differs).ravel(), count)
    both, rows = np.dstack([before, after]), np.zeros((most, PROPOSAL_SIZE), np.float16)
    for row, label in zip(rows, np.argsort(-strengths, kind="stable")[: count - 1], strict=False):
        inside = (labels == label) & (difference >= difference[labels == label].max() / 4)
        points = np.argwhere(inside)[:, ::-1]
        shares = strengths[label] / strengths.max(), difference[inside].mean() / 255
        row[:MEASURES] = *_geometry(points, size), *shares, *(both[inside].mean(0) / 127.5 - 1)
        row[MEASURES:] = _crop(both, points).ravel() / 127.5 - 1
    return rows


def _matched(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`before` under the light of `after`, and moved by the few pixels that fit it best."""
    import cv2

    gain = np.median((after[::4, ::4] + 8.0) / (before[::4, ::4] + 8.0), (0, 1))
    padded = np.pad(before, [(_SHAKE, _SHAKE), (_SHAKE, _SHAKE), (0, 0)], "edge")
    padded = cv2.transform(padded, np.diag(gain))
    height, width = after.shape[:2]
    offsets = sorted(
        np.ndindex(2 * _SHAKE + 1, 2 * _SHAKE + 1), key=lambda o: math.dist(o, [_SHAKE] * 2)
    )
    moved = [padded[y : y + height, x : x + width] for y, x in offsets]
    errors = np.array([cv2.norm(each, after, cv2.NORM_L1) for each in moved])
    # On a plain ground, a shift would only hide a part of the change.
    return moved[int(errors.argmin()) if errors.min() < 0.8 * errors[0] else 0]


def _difference(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How far each pixel lies outside the range of its 3x3 neighbours in the other image."""
    import cv2

    near = np.ones((3, 3), np.uint8)
    outside = [
        cv2.max(
            cv2.subtract(one, cv2.dilate(other, near)), cv2.subtract(cv2.erode(other, near), one)
        )
        for one, other in ((before, after), (after, before))
    ]
    return cv2.blur(np.maximum(*outside).max(-1).astype(np.float32), (3, 3))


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
