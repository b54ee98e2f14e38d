"""Colours by name, and whether a change is one of colour alone."""

import bisect
import colorsys
from typing import NamedTuple

import numpy as np

_HUES = (15, 42, 70, 165, 195, 255, 290, 345)  # degrees, at which each name ends
_NAMES = ("red", "orange", "yellow", "green", "turquoise", "blue", "purple", "pink", "red")
_ONE_WAY = 0.9  # the share of the pixels that must change alike


class Recolouring(NamedTuple):
    old: np.ndarray
    new: np.ndarray

    @property
    def words(self) -> str:
        first, second = name_of(self.old), name_of(self.new)
        if first != second:
            return f"turned from {first} to {second}"
        lighter = float(np.subtract(self.new, self.old) @ [0.299, 0.587, 0.114])
        if abs(lighter) < 8:
            return f"turned to another shade of {second}"
        return f"became {'lighter' if lighter > 0 else 'darker'}"


def name_of(colour: np.ndarray) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*np.divide(colour, 255))
    if saturation * value < 0.14:
        return "black" if value < 0.27 else "white" if value > 0.92 else "grey"
    name = _NAMES[bisect.bisect(_HUES, 360 * hue)]
    if name in ("orange", "yellow") and value < 0.6:
        return "brown" if name == "orange" else "olive"
    return "pink" if name == "red" and saturation < 0.45 and value > 0.8 else name


def recolouring(old: np.ndarray, new: np.ndarray) -> Recolouring | None:
    """Of the pixels [N, 3] that differ. Where a shape has changed, they change both ways."""
    if not len(old):
        return None
    steps = new.astype(np.float32) - old
    sizes = np.abs(steps).max(1)
    # The cores of strokes have the colour, and their smoothed edges only a part of it.
    core = sizes >= np.quantile(sizes, 0.8)
    if (steps @ np.median(steps[core], 0) > 0).mean() < _ONE_WAY:
        return None
    return Recolouring(np.median(old[core], 0), np.median(new[core], 0))
