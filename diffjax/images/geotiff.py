"""What a TIFF's own tags say of its place on the ground. Reading them needs no rasterio."""

import re
from typing import Any, NamedTuple

import numpy as np

from diffjax.images.problems import Unusable

_MATRIX, _SCALE, _TIE = "ModelTransformationTag", "ModelPixelScaleTag", "ModelTiepointTag"
_SYSTEM_KEYS = ("ProjectedCSTypeGeoKey", "GeographicTypeGeoKey")
_USER_DEFINED = 32767
# The words by which WKT and PROJ name a file. Web Mercator's grid "@null" is none.
_NAMES_A_FILE = re.compile(rb'grids(?!=@null[ "])|file|model|\binit\b')


class Placement(NamedTuple):
    size: tuple[int, int]
    to_map: tuple[float, ...]  # the 2x3 matrix from a pixel's column and row to its x and y
    system: object  # an EPSG code, or else the keys that define the coordinate system

    def covers_the_ground_of(self, other: "Placement") -> bool:
        """To within a pixel, in the same coordinate system."""
        pixel = max(np.abs(np.reshape(x.to_map, (2, 3))[:, :2]).max() for x in (self, other))
        gap = np.abs(self._corners() - other._corners()).max()
        return self.system == other.system and bool(gap <= pixel)

    def _corners(self) -> np.ndarray:
        width, height = self.size
        return np.reshape(self.to_map, (2, 3)) @ [[0, width, 0], [0, 0, height], [1, 1, 1]]


class Tags(NamedTuple):
    placement: Placement | None = None
    may_lack_data: bool = False
    units: tuple[str, ...] = ()  # its bands' scales and offsets, as they are stated
    control_points: tuple[float, ...] = ()  # which place it, if nothing else does


def is_placed(page: Any) -> bool:
    return _MATRIX in page.tags or (_SCALE in page.tags and _TIE in page.tags)


def control_points_of(page: Any) -> tuple[float, ...]:
    return () if is_placed(page) else tuple(page.tags.valueof(_TIE, ()))


def placement_of(page: Any) -> Placement | None:
    matrix, scale, tie = map(page.tags.valueof, (_MATRIX, _SCALE, _TIE))
    if scale and tie:
        (column, row, _, x, y), (wide, high) = tie[:5], scale[:2]
        to_map = wide, 0, x - column * wide, 0, -high, y + row * high
    elif matrix:
        to_map = tuple(matrix[i] for i in (0, 1, 3, 4, 5, 7))
    else:
        return None
    keys = {k: v for k, v in (page.geotiff_tags or {}).items() if k.endswith("GeoKey")}
    code = next((int(keys[name]) for name in _SYSTEM_KEYS if name in keys), _USER_DEFINED)
    definition = sorted((k, repr(v)) for k, v in keys.items() if "Citation" not in k)
    size = page.imagewidth, page.imagelength
    return Placement(size, to_map, definition if code == _USER_DEFINED else code)


def require_own_coordinate_system(page: Any) -> None:
    """GDAL hands a system that is spelled out in WKT to PROJ, which opens the files it names."""
    file = page.parent.filehandle
    for tag in page.tags.getall("GeoAsciiParamsTag") or ():
        file.seek(tag.valueoffset)  # as bytes, whichever type the tag claims
        text = file.read(tag.valuebytecount).replace(b"\0", b"").lower()
        if _NAMES_A_FILE.search(text.partition(b"esri pe string")[2]):
            raise Unusable(
                "has a coordinate system that names another file, such as a grid; assign one "
                "by its code with `gdal_translate -a_srs EPSG:CODE`"
            )
