"""A map's pixels as places on the Earth. PROJ, inside rasterio, does every projection."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.images.geometry import Homography, corners_of
from diffjax.images.types import Box

_POINTS_A_SIDE = 21  # a straight side bends in another projection
_EARTH_RADII = 6.3e6, 6.4e6  # metres
_BEARINGS = (
    ("south-west", "south", "south-east"),
    ("west", "middle", "east"),
    ("north-west", "north", "north-east"),
)


@dataclass(frozen=True)
class Grid:
    size: tuple[int, int]
    transform: Any  # rasterio's, from a pixel's column and row to x and y
    crs: Any  # the coordinate system, or None if the file names none

    @property
    def is_on_earth(self) -> bool:
        has_globe = bool(self.crs) and (self.crs.is_geographic or self.crs.is_projected)
        return has_globe and not self.is_on_another_body

    @functools.cached_property
    def is_on_another_body(self) -> bool:
        found = self.crs and re.search(r'(?:SPHER|ELLIPS)OID\["[^"]*",([\d.]+)', self.crs.to_wkt())
        return not _EARTH_RADII[0] < float(found[1]) < _EARTH_RADII[1] if found else False

    @property
    def is_mirrored(self) -> bool:
        """As when its first row is the southernmost."""
        return self.transform.determinant > 0

    def bearing(self, box: Box) -> str:
        """The ninth of the map in which the box lies, whichever way its rows run."""
        corners = _applied(self.transform, corners_of((0, 0, *self.size)))
        centre = _applied(self.transform, corners_of(box)).mean(0)
        east, north = (3 * (centre - corners.min(0)) / np.ptp(corners, axis=0)).clip(0, 2)
        return _BEARINGS[int(north)][int(east)]

    def part(self, box: Box, size: tuple[int, int]) -> "Grid":
        """The grid of `box`, drawn with so many pixels."""
        from rasterio import Affine

        left, top, width, height = box
        within = [[width / size[0], 0, left], [0, height / size[1], top], [0, 0, 1]]
        return Grid(size, Affine(*(np.reshape(self.transform, (3, 3)) @ within)[:2].flat), self.crs)

    def located(self, pixels: np.ndarray, crs: Any) -> np.ndarray:
        """[points, 2] columns and rows -> their x and y in `crs`."""
        from rasterio.warp import transform

        points = _applied(self.transform, pixels)
        return points if crs == self.crs else np.transpose(transform(self.crs, crs, *points.T))

    def covering(self, other: "Grid", margin: int = 0) -> Box | None:
        """The box of this grid in which the other lies. None if it lies outside."""
        from rasterio._err import CPLE_BaseError

        steps = np.linspace(0, 1, _POINTS_A_SIDE)
        sides = [(step, end) for step in steps for end in (0, 1)]
        outline = np.array([*sides, *(point[::-1] for point in sides)]) * other.size
        try:
            points = other.located(outline, self.crs)
        except CPLE_BaseError:  # so far away that this projection cannot show it
            return None
        pixels = _applied(~self.transform, points[np.isfinite(points).all(1)]).round(3)
        left, top = np.floor(pixels.min(0, initial=np.inf) - margin).clip(0, self.size)
        right, bottom = np.ceil(pixels.max(0, initial=-np.inf) + margin).clip(0, self.size)
        if right <= left or bottom <= top:
            return None
        return int(left), int(top), int(right - left), int(bottom - top)

    def homography_to(self, other: "Grid", box: Box) -> Homography:
        """Exact at the corners of the box. Between them, another projection bends it a little."""
        import cv2

        corners = corners_of(box).astype(np.float32)
        ends = _applied(~other.transform, self.located(corners, other.crs)).astype(np.float32)
        return Homography.of(cv2.getPerspectiveTransform(corners, ends), other.size)

    def in_metres(self, pixels: np.ndarray) -> np.ndarray:
        """On a plane around the grid's middle that keeps areas, as Web Mercator does not."""
        ((longitude, latitude),) = self.located(np.divide([self.size], 2), "EPSG:4326")
        return self.located(pixels, f"+proj=laea +lon_0={longitude} +lat_0={latitude} +datum=WGS84")

    def square_metres(self, outlines: Sequence[Sequence[Any]]) -> list[float]:
        """Of each outer ring without its holes."""
        import shapely

        shapes = [shapely.Polygon(outer, holes) for outer, *holes in outlines]
        return shapely.area(shapely.transform(shapes, self.in_metres)).tolist()

    @functools.cached_property
    def pixel_metres(self) -> tuple[float, float]:
        """The width and height of the middle pixel on the ground."""
        middle, *beside = self.in_metres(np.divide(self.size, 2) + np.eye(3, 2, -1))
        wide, high = np.linalg.norm(beside - middle, axis=1).tolist()
        return wide, high


def _applied(transform: Any, points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(transform, (3, 3))
    return points @ matrix[:2, :2].T + matrix[:2, 2]
