"""What a TIFF's own tags say of its place on the ground. Reading them needs no rasterio."""

from typing import Any, NamedTuple

import numpy as np

from diffjax.images.formats import is_file, is_tiff, opened_image
from diffjax.images.tiff import main_page, no_data_of, opened_tiff

_SYSTEM_KEYS = ("ProjectedCSTypeGeoKey", "GeographicTypeGeoKey")
_USER_DEFINED = 32767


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


def read_tags(image: Any) -> Tags:
    """Of an image in any form; only a TIFF file has some."""
    if not is_file(image):
        return Tags()
    with opened_image(image) as file:
        if not is_tiff(file):
            return Tags()
        with opened_tiff(file) as tiff:
            page = main_page(tiff)
            placement = _placement(page)
            is_float = page.dtype is not None and page.dtype.kind == "f"
            is_masked = placement and (
                any(page.extrasamples) or any(other.aspage().is_mask for other in tiff.pages)
            )
            return Tags(placement, bool(is_float or is_masked or no_data_of(page) is not None))


def _placement(page: Any) -> Placement | None:
    matrix, scale, tie = map(
        page.tags.valueof, ("ModelTransformationTag", "ModelPixelScaleTag", "ModelTiepointTag")
    )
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
