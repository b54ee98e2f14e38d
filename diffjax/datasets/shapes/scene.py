"""Solids on a floor, the view of them, and where each falls in the picture.

Lengths are pixels at the middle of the floor in the home view: x right, y away, z up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from diffjax.records import Box

WIDTH, HEIGHT = 192, 128

SIZES = {"small": 13.5, "large": 21.0}
COLORS = {
    "gray": (112, 112, 116),
    "red": (216, 36, 36),
    "blue": (38, 78, 228),
    "green": (34, 152, 48),
    "brown": (136, 80, 32),
    "purple": (152, 48, 204),
    "cyan": (36, 208, 216),
    "yellow": (250, 222, 36),
}
MATERIALS = ("rubber", "metal")
# Half the side, or the radius, as a share of the size: the three shapes then look equally big.
SHAPES = {"cube": 0.72, "sphere": 1.0, "cylinder": 0.8}
# The radius of a ball that holds a shape whose half side is 1. A sphere's has room to spare, as the
# layout lets these balls overlap a little.
_REACH = {"cube": math.sqrt(3), "sphere": 1.14, "cylinder": math.sqrt(2)}

_HOME_ELEVATION = 40.0
_HOME_DISTANCE = 640.0  # a long lens, so that a far large solid never looks like a near small one
_AIM_HEIGHT = 16.0


class Solid(NamedTuple):
    size: str
    color: str
    material: str
    shape: str
    x: float = 0.0
    y: float = 0.0
    turn: float = 0.0  # degrees about the vertical; shows only on a cube

    @property
    def half(self) -> float:
        """Half the height, which is also the radius or half the side."""
        return SIZES[self.size] * SHAPES[self.shape]

    @property
    def reach(self) -> float:
        """No part of the solid is further than this from its centre."""
        return self.half * _REACH[self.shape]


class View(NamedTuple):
    """How far camera and light are from home. Fields are floats, or arrays for many views."""

    azimuth: Any = 0.0  # degrees
    elevation: Any = 0.0  # degrees
    distance: Any = 0.0  # share of the home distance
    light: Any = 0.0  # share of the home brightness

    @property
    def tilt(self) -> Any:
        """The camera's angle above the floor, in radians."""
        return (_HOME_ELEVATION + self.elevation) * (math.pi / 180)

    def project(self, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
        """The column and row of a point, and the pixels that one unit of length covers there."""
        swing, tilt = self.azimuth * (math.pi / 180), self.tilt
        cos, sin, level, steep = np.cos(swing), np.sin(swing), np.cos(tilt), np.sin(tilt)
        right, away, up = x * cos - y * sin, x * sin + y * cos, z - _AIM_HEIGHT
        scale = _HOME_DISTANCE / (_HOME_DISTANCE * (1 + self.distance) + away * level - up * steep)
        return WIDTH / 2 + right * scale, HEIGHT / 2 - (away * steep + up * level) * scale, scale


HOME = View()


def bounding_box(solid: Solid, view: View) -> Box:
    """The tight box of a solid as it is drawn: in parallel projection, scaled by its depth."""
    column, row, scale = map(float, view.project(solid.x, solid.y, solid.half))
    across = down = solid.half * scale
    if solid.shape == "cube":
        turn = math.radians(solid.turn + view.azimuth)
        across *= abs(math.cos(turn)) + abs(math.sin(turn))
    if solid.shape != "sphere":
        down = across * math.sin(view.tilt) + down * math.cos(view.tilt)
    return column - across, row - down, 2 * across, 2 * down
