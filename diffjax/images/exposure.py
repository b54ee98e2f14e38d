"""Undoing a slight change of exposure between two images of one size."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

_SAMPLED_PIXELS = 100_000
_MOST_GAIN, _MOST_OFFSET = 0.15, 20
_MOST_TINT = 16  # levels by which the channels of white move apart; more is a new colour
_DARKEST = 12  # below this level, a gain does not show
_UNTOUCHED_SHARE = 0.3  # of the levels; so many stay as they are only under the same exposure


class Exposure(NamedTuple):
    """What takes each channel's levels from the before image to the after image."""

    gain: np.ndarray
    offset: np.ndarray

    def levelled(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both [..., 3] at the later exposure, and within the range that both images can hold."""
        gain, offset = self
        return (gain * before + offset).clip(0, 255), after.clip(offset, 255 * gain + offset)


def find_exposure(
    before: Image.Image, after: Image.Image, measured: np.ndarray | None = None
) -> Exposure:
    step = math.ceil(math.sqrt(math.prod(after.size) / _SAMPLED_PIXELS))
    size = -(-after.width // step), -(-after.height // step)
    samples = (image.resize(size, Image.Resampling.NEAREST) for image in (before, after))
    old, new = (np.asarray(sample, np.float32).reshape(-1, 3).T for sample in samples)
    if measured is not None:
        counts = np.asarray(Image.fromarray(measured).resize(size)).ravel()
        old, new = old[:, counts], new[:, counts]
    gain, offset = np.array(list(map(_line, old, new)), np.float32).T
    if np.ptp(255 * gain + offset) > _MOST_TINT:
        return Exposure(np.ones_like(gain), np.zeros_like(offset))
    return Exposure(gain, offset)


def _line(old: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """One channel's gain and offset, fitted so that a real change cannot pull them."""
    is_held = (np.minimum(old, new) > _DARKEST) & (np.maximum(old, new) < 255)
    levels, kept = old[is_held].astype(int), (old == new)[is_held]
    # Each level counts once, or one large button of a new colour would pass for other light.
    counts = np.bincount(levels)
    if (kept / counts[levels]).sum() >= _UNTOUCHED_SHARE * np.count_nonzero(counts):
        return 1, 0
    x, y, gain, offset = old[is_held], new[is_held], 1.0, 0.0
    for power in (1, 1, 1, 1, 2, 2, 2, 2):
        weights = (np.abs(gain * x + offset - y) + 1) ** -power
        weights /= weights.sum()
        centre, target = weights @ x, weights @ y
        gain = (weights @ ((x - centre) * (y - target)) + 1) / (weights @ (x - centre) ** 2 + 1)
        gain = np.clip(gain, 1 - _MOST_GAIN, 1 + _MOST_GAIN)
        offset = np.clip(target - gain * centre, -_MOST_OFFSET, _MOST_OFFSET)
    # White and black took no part in the fit, and may refute it.
    is_better = np.abs((gain * old + offset).clip(0, 255) - new).sum() < np.abs(old - new).sum()
    return (gain, offset) if is_better else (1, 0)
