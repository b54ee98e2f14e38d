"""What a backbone is shown where only one image has data."""

import cv2
import numpy as np
from PIL import Image

_SIDE, _LIGHT_SIDE = 512, 16  # pixels, at which the images' texture and their light are compared
_FADE = 0.06  # of the longer side


def filled(before: Image.Image, after: Image.Image, valid: np.ndarray) -> Image.Image:
    """`before`, and `after` where it is not `valid`.

    A seam between two seasons would look like a change. So the images' difference is mirrored
    across it, and fades into that of their light.
    """
    old, new, known = np.asarray(before), np.asarray(after), valid.astype(np.uint8)
    zoom = min(1, _SIDE / max(after.size))
    size = [max(1, round(side * zoom)) for side in after.size]
    gaps = _shrunk(cv2.subtract(old, new, dtype=cv2.CV_16S), size).astype(np.float32)
    if not (is_known := _shrunk(known * 255, size) == 255).any():
        return Image.composite(before, after, Image.fromarray(valid))
    sums = _shrunk(
        np.dstack([gaps, np.ones(is_known.shape)]) * is_known[..., None], [_LIGHT_SIDE] * 2
    )
    # From near by, and where nothing is near, from anywhere.
    sums = cv2.GaussianBlur(sums, (0, 0), 1) + 0.01 * sums.mean((0, 1), keepdims=True)
    light = cv2.resize(sums[..., :3] / sums[..., 3:], size)

    distances, labels = cv2.distanceTransformWithLabels(
        np.uint8(1) * ~is_known, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    holes = np.argwhere(~is_known)
    nearest = np.argwhere(is_known)[labels[~is_known] - 1]
    across = (2 * nearest - holes).clip(0, np.subtract([is_known.shape], 1))
    across = np.where(is_known[*across.T][:, None], across, nearest)
    weights = np.exp(-((distances[~is_known, None] / (_FADE * max(size))) ** 2))
    gaps[~is_known] = weights * gaps[*across.T] + (1 - weights) * light[~is_known]
    fill = cv2.add(new, cv2.resize(np.rint(gaps).astype(np.int16), after.size), dtype=cv2.CV_8U)
    whole = Image.fromarray(cv2.copyTo(old, known, fill))
    whole.info = after.info
    return whole


def _shrunk(values: np.ndarray, size: list[int]) -> np.ndarray:
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)
