"""The comparison of two images' pixels in which edges may wander, and the changes that it lists.

`closeup` turns that list into close-ups, `vlm` into cut-outs, and `changes` into a scan's regions.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Corners = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

_MOST_PATCHES = 100
_MOST_PIXELS = 1024**2  # a larger pair is shrunk
_CHANGED = 0.25  # the strength from which a pixel belongs to a patch
_UNTOUCHED_SHARE = 0.3  # of the levels; so many stay as they are only under the same exposure


@dataclass(frozen=True)
class Tolerance:
    """What is no change. The defaults suit a fixed camera, and a run stores its own."""

    shake: int = 3  # pixels by which the whole image may have moved
    jitter: int = 2  # pixels by which any edge may have
    noise_level: int = 16  # of 255
    gap: float = 1 / 60  # of the longer side: so near, differing pixels are one change


class Patch(NamedTuple):
    """Differing pixels that lie close together."""

    box: Corners
    mask: np.ndarray  # of the box: those pixels, and the ones among them
    strength: np.ndarray  # of the box: how far each exceeds the tolerance

    @property
    def block(self) -> tuple[slice, slice]:
        left, top, right, bottom = self.box
        return slice(top, bottom), slice(left, right)

    @property
    def amount(self) -> float:
        return float(self.strength[self.mask].sum())


class PixelChanges(NamedTuple):
    images: tuple[np.ndarray, np.ndarray]  # before and after, at one size and in one light
    patches: list[Patch]  # the most changed first
    steadiness: float  # 1 for a steady scene, and near 0 where light or season alter every pixel


def compare_pixels(
    before: np.ndarray, after: np.ndarray, tolerance: Tolerance, most_pixels: float = _MOST_PIXELS
) -> PixelChanges:
    """Of uint8 [height, width, 3]."""
    import cv2

    zoom = min(1, math.sqrt(most_pixels / (after.shape[0] * after.shape[1])))
    size = [max(1, round(side * zoom)) for side in after.shape[1::-1]]
    before, after = (cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in (before, after))
    before = unshaken(
        cv2.transform(before, np.diag(gain_of(before, after))), after, tolerance.shake
    )
    strength, steadiness = _beyond_jitter(before, after, tolerance)
    reach = max(2, round(tolerance.gap * max(size)))
    return PixelChanges((before, after), _patches(strength, reach), steadiness)


def gain_of(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The factor for each channel that brings `before` into the light of `after`."""
    old, new = (x[::4, ::4].reshape(-1, 3).T for x in (before, after))
    gain = np.array(list(map(_channel_gain, old, new)))
    # White took no part in the fit, and may refute it.
    errors = [np.abs((x[:, None] * old).clip(max=255) - new).sum() for x in (gain, np.ones(3))]
    return gain if errors[0] < errors[1] else np.ones(3)


def _channel_gain(old: np.ndarray, new: np.ndarray) -> float:
    is_held = np.maximum(old, new) < 255
    old, new = old[is_held], new[is_held]
    # Each level counts once, or one large button of a new colour would pass for other light.
    counts = np.bincount(old)
    if ((old == new) / counts[old]).sum() >= _UNTOUCHED_SHARE * np.count_nonzero(counts):
        return 1
    return float(np.median((new + 8.0) / (old + 8.0)))


def unshaken(before: np.ndarray, after: np.ndarray, shake: int) -> np.ndarray:
    """Moved by the few pixels that fit it best."""
    import cv2

    padded = np.pad(before, [(shake, shake), (shake, shake), (0, 0)], "edge")
    (height, width), side = after.shape[:2], 2 * shake + 1
    offsets = sorted(np.ndindex(side, side), key=lambda offset: math.dist(offset, [shake] * 2))
    moved = [padded[y : y + height, x : x + width] for y, x in offsets]
    errors = np.array([cv2.norm(each, after, cv2.NORM_L1) for each in moved])
    # On a plain ground, a shift would only hide a part of the change.
    return moved[int(errors.argmin()) if errors.min() < 0.8 * errors[0] else 0]


def _beyond_jitter(
    before: np.ndarray, after: np.ndarray, tolerance: Tolerance
) -> tuple[np.ndarray, float]:
    """From 0 to 1: how far a pixel lies outside the other image's values nearby; and steadiness."""
    import cv2

    def outside(one: np.ndarray, other: np.ndarray, jitter: int) -> np.ndarray:
        near = np.ones((2 * jitter + 1,) * 2, np.uint8)
        above = cv2.subtract(one, cv2.dilate(other, near))
        gaps = cv2.max(above, cv2.subtract(cv2.erode(other, near), one))
        return functools.reduce(cv2.max, cv2.split(gaps))  # NumPy is slow along so short an axis

    jitters = range(1, tolerance.jitter + 1)
    gaps = [np.maximum(outside(before, after, n), outside(after, before, n)) for n in jitters]
    # Where light or season alter every pixel, little stands out, and that is as it should be.
    least = max(tolerance.noise_level, 3 * float(np.quantile(gaps[0][::2, ::2], 0.75)))
    # Beyond a plain difference, contrast counts no further, so a thing is found as a whole.
    levels = [((gap.astype(np.float32) - least) / least).clip(0, 1) for gap in gaps]
    return cv2.blur(np.mean(levels, 0), (3, 3)), (tolerance.noise_level / least) ** 2


def _patches(strength: np.ndarray, reach: int) -> list[Patch]:
    import cv2

    near = cv2.dilate(
        (strength > _CHANGED).astype(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)
    )
    _, labels, facts, _ = cv2.connectedComponentsWithStats(near)
    amounts, patches = np.bincount(labels.ravel(), strength.ravel())[1:], []
    for label in np.argsort(-amounts, kind="stable")[:_MOST_PATCHES] + 1:
        left, top, width, height = facts[label, :4].tolist()
        block, box = np.s_[top : top + height, left : left + width], (left, top)
        patches.append(
            Patch((*box, left + width, top + height), labels[block] == label, strength[block])
        )
    return patches
