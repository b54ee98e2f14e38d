"""How much two images' pixels differ, beyond what light, noise and a shaken camera explain."""

import functools
import math

import numpy as np

_MOST_PIXELS = 1024**2
_SHAKE = 3  # pixels by which a fixed camera may have moved
_LEAST_DIFFERENCE = 16  # of 255: more than noise and compression leave


def comparable(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At one size, which is the after image's unless that is very large, and in one light."""
    import cv2

    zoom = min(1, math.sqrt(_MOST_PIXELS / (after.shape[0] * after.shape[1])))
    size = [max(1, round(side * zoom)) for side in after.shape[1::-1]]
    before, after = (cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in (before, after))
    return _matched(before, after), after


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


def difference_of(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, float]:
    """From 0 to 1, highest where not even two pixels of jitter explain it; and the steadiness."""
    import cv2

    def outside(one: np.ndarray, other: np.ndarray, jitter: int) -> np.ndarray:
        near = np.ones((2 * jitter + 1,) * 2, np.uint8)
        above = cv2.subtract(one, cv2.dilate(other, near))
        gaps = cv2.max(above, cv2.subtract(cv2.erode(other, near), one))
        return functools.reduce(cv2.max, cv2.split(gaps))  # NumPy is slow along so short an axis

    gaps = [np.maximum(outside(before, after, n), outside(after, before, n)) for n in (1, 2)]
    # Where light or season alter every pixel, little stands out, and that is as it should be.
    least = max(_LEAST_DIFFERENCE, 3 * float(np.quantile(gaps[0][::2, ::2], 0.75)))
    # Beyond a plain difference, contrast counts no further, so a thing is found as a whole.
    levels = [((gap.astype(np.float32) - least) / least).clip(0, 1) for gap in gaps]
    return cv2.blur((levels[0] + levels[1]) / 2, (3, 3)), (_LEAST_DIFFERENCE / least) ** 2
