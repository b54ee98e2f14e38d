"""Two maps on the ground that both show, in the after image's grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from diffjax.errors import DataError
from diffjax.images.formats import name_of
from diffjax.images.geotiff import read_tags
from diffjax.images.levels import Levels
from diffjax.images.map_file import INSTALL_MAPS, MapFile, can_read_maps, gdal_settings
from diffjax.images.maps.grid import Grid
from diffjax.records import Box

_KERNEL = 3  # pixels that cubic resampling reads beyond its own
_FINEST = 2  # a finer before image is averaged down to so many pixels for one of the after image
_UNNAMED_SYSTEM = 'LOCAL_CS["unnamed"]'  # GDAL warps nothing without one
_NO_SYSTEM = "do not both name a known coordinate system; assign it with `gdal_translate -a_srs`."


class CommonGround:
    """`extent` is the box of the after image that the before image reaches."""

    def __init__(self, before: Any, after: Any, levels: Levels):
        self._before, self._after = MapFile(before, levels), MapFile(after, levels)
        self._source, self.grid = grid_of(self._before), grid_of(self._after)
        self.names = f"{self._before.name} and {self._after.name}"
        self._may_lack_data = read_tags(before).may_lack_data or read_tags(after).may_lack_data
        source, grid = self._source, self.grid
        if source.crs != grid.crs and not (source.is_on_earth and grid.is_on_earth):
            raise DataError(f"{self.names} {_NO_SYSTEM}")
        with gdal_settings():
            # From the after image outwards, since the before image may span the globe.
            reached = source.covering(grid)
            extent = reached and grid.covering(source.part(reached, (1, 1)))
        if not extent:
            raise no_common_ground(self.names)
        self.extent: Box = extent

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, Image.Image, np.ndarray]:
        """Both pictures of a box of the after image, and where both hold data."""
        after, measured = self._after.read(box, size)
        if self._source == self.grid:
            before, covered = self._before.read(box, size)
        else:
            with gdal_settings():
                before, covered = self._warped(self.grid.part(box, size))
        before.info = after.info.copy()
        return before, after, measured & covered

    def measured(self, box: Box) -> np.ndarray:
        size = int(box[2]), int(box[3])
        if self._source == self.grid and not self._may_lack_data:
            return np.ones(size[::-1], bool)
        return self.read(box, size)[2]

    def _warped(self, target: Grid) -> tuple[Image.Image, np.ndarray]:
        from rasterio.warp import Resampling, reproject

        warped = np.zeros((4, *target.size[::-1]), np.uint8)
        if box := self._source.covering(target, _KERNEL):
            most = _FINEST * max(target.size) + 2 * _KERNEL
            size = min(int(box[2]), most), min(int(box[3]), most)
            picture, measured = self._before.read(box, size)
            reproject(
                np.moveaxis(np.dstack([np.asarray(picture), np.uint8(255) * measured]), 2, 0),
                warped,
                src_transform=self._source.part(box, size).transform,
                src_crs=self._source.crs or _UNNAMED_SYSTEM,
                dst_transform=target.transform,
                dst_crs=target.crs or _UNNAMED_SYSTEM,
                src_alpha=4,
                dst_alpha=4,
                resampling=Resampling.cubic,
            )
        return Image.fromarray(np.moveaxis(warped[:3], 0, 2)), warped[3] > 127


def grid_of(file: MapFile) -> Grid:
    return Grid(file.size, file.dataset.transform, file.dataset.crs)


def common_ground(before: Any, after: Any, levels: Levels) -> CommonGround | None:
    """None for a pair that is compared as two pictures."""
    first, second = read_tags(before).placement, read_tags(after).placement
    if not (first and second):
        return None
    if can_read_maps():
        return CommonGround(before, after, levels)
    if first.covers_the_ground_of(second):
        return None
    raise DataError(
        f"{name_of(before)} and {name_of(after)} state different extents or coordinate systems. "
        f"To compare them on their common ground, {INSTALL_MAPS}; or cut both to one grid."
    )


def required_ground(images: Sequence[Any], levels: Levels) -> CommonGround:
    """Of a pair whose results are to be put on a map."""
    for image in images:
        if not read_tags(image).placement:
            raise DataError(
                f"{name_of(image)} is no GeoTIFF, and only those can give a map of the changes. "
                "`gdal_translate` makes one of any georeferenced image."
            )
    if not can_read_maps():
        raise DataError(f"To write a map of the changes, {INSTALL_MAPS}.")
    ground = CommonGround(images[0], images[1], levels)
    if not ground.grid.is_on_earth:
        raise DataError(f"{ground.names} {_NO_SYSTEM}")
    return ground


def no_common_ground(names: str) -> DataError:
    return DataError(
        f"{names} have no common ground: there is no place for which both hold data. Check that "
        "they belong together, and that their coordinates and no-data values are right."
    )
