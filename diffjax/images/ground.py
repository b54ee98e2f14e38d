"""Two maps on the ground that both show, in the after image's grid."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.errors import DataError
from diffjax.images import Tags, name_of, read_tags
from diffjax.images.grid import Grid
from diffjax.images.levels import Levels
from diffjax.images.loading import with_levels_noted
from diffjax.images.map_file import INSTALL_MAPS, MapFile, can_read_maps, gdal_settings
from diffjax.images.pair import ImagePair, no_common_ground
from diffjax.images.types import Box

_KERNEL = 3  # pixels that cubic resampling reads beyond its own
_FINEST = 2  # a finer before image is averaged down to so many pixels for one of the after image
_UNNAMED_SYSTEM = 'LOCAL_CS["unnamed"]'  # GDAL warps nothing without one


def are_maps(before: Any, after: Any) -> bool:
    """Or else they are compared as two pictures."""
    tags = read_tags(before), read_tags(after)
    first, second = (own.placement for own in tags)
    if not (first and second):
        _require_no_other_place((before, after), tags)
        return False
    if can_read_maps():
        return True
    if first.covers_the_ground_of(second) and tags[0].units == tags[1].units:
        return False
    raise DataError(
        f"{name_of(before)} and {name_of(after)} state different extents, offsets or systems. "
        f"To compare them on their common ground, {INSTALL_MAPS}; or cut both to one grid."
    )


def _require_no_other_place(images: Sequence[Any], tags: Sequence[Tags]) -> None:
    """Two plain pictures of different ground would differ everywhere."""
    stated = [
        own.control_points or _world_file(image) for image, own in zip(images, tags, strict=True)
    ]
    places = [numbers or own.placement for numbers, own in zip(stated, tags, strict=True)]
    if all(places) and places[0] != places[1]:
        image, own = next((x, y) for x, y in zip(images, tags, strict=True) if not y.placement)
        means = "control points" if own.control_points else "a world file (.tfw or the like)"
        raise DataError(
            f"{name_of(image)} is placed by {means}, which diffjax does not read, and the other "
            "image states another place. Make a GeoTIFF of each with `gdalwarp IN OUT.tif`."
        )


def _world_file(image: Any) -> tuple[str, ...]:
    """Its six numbers. The name is made of the image's, never read from it."""
    if not isinstance(image, str | os.PathLike) or not (ending := Path(image).suffix[1:]):
        return ()
    for name in (f"{ending[0]}{ending[-1]}w", f"{ending}w", "wld"):
        with contextlib.suppress(OSError, ValueError):
            text = (
                Path(image)
                .with_suffix(f".{name.upper() if ending.isupper() else name}")
                .read_bytes()
            )
            return tuple(f"{float(number):.12g}" for number in text.split()[:6])
    return ()


def map_pair(before: Any, after: Any, levels: Levels) -> ImagePair:
    new = MapFile(after, levels)
    old = MapFile(before, levels, like=new)
    source, grid, names = old.grid, new.grid, f"{old.name} and {new.name}"
    if source.crs != grid.crs and not (source.is_on_earth and grid.is_on_earth):
        raise _unplaced(names, source, grid)
    with gdal_settings():
        # From the after image outwards, since the before image may span the globe.
        reached = source.covering(grid)
        overlap = reached and grid.covering(source.part(reached, (1, 1)))
    if not overlap:
        raise no_common_ground(names)
    layers = old if source == grid else _WarpedMap(old, grid, levels), new
    to_file = None if source == grid else grid.homography_to(source, overlap)
    return ImagePair(layers, (before, after), names, grid, overlap, to_file=to_file, unwarped=old)


def mask_on(grid: Grid, mask: np.ndarray, file: Any) -> np.ndarray:
    """A map's mask over the ground of another grid, at about its own resolution."""
    from rasterio.warp import reproject

    if (source := MapFile(file, Levels("1", "0,1")).grid) == grid:
        return mask
    zoom = min(1, _FINEST * max(source.size) / max(grid.size))
    width, height = (max(1, round(zoom * side)) for side in grid.size)
    laid = np.zeros((height, width), np.uint8)
    with gdal_settings():
        reproject(
            mask.view(np.uint8),
            laid,
            **_between(source, grid.part((0, 0, *grid.size), (width, height))),
        )
    return laid > 0


def _between(source: Grid, target: Grid) -> dict[str, Any]:
    return {
        "src_transform": source.transform,
        "src_crs": source.crs or _UNNAMED_SYSTEM,
        "dst_transform": target.transform,
        "dst_crs": target.crs or _UNNAMED_SYSTEM,
    }


def located_pair(before: Any, after: Any, levels: Levels) -> ImagePair:
    """A pair whose results are to be put on a map."""
    for image in (before, after):
        if not read_tags(image).placement:
            raise DataError(
                f"{name_of(image)} is no GeoTIFF, and only those can give a map of the changes. "
                "`gdal_translate` makes one of any georeferenced image."
            )
    if not can_read_maps():
        raise DataError(f"To write a map of the changes, {INSTALL_MAPS}.")
    pair = map_pair(before, after, levels)
    if not (pair.ground and pair.ground.is_on_earth):
        raise _unplaced(pair.names, pair.ground)
    return pair


def _unplaced(names: str, *grids: Grid | None) -> DataError:
    if any(grid and grid.is_on_another_body for grid in grids):
        return DataError(
            f"{names} are not both maps of the Earth, as their coordinate systems state. Maps of "
            "another body are compared only in one system, and give no file of polygons."
        )
    return DataError(
        f"{names} do not both name a known coordinate system; assign it with "
        "`gdal_translate -a_srs`."
    )


@dataclass(frozen=True)
class _WarpedMap:
    """A map as it looks in another's grid."""

    file: MapFile
    grid: Grid
    levels: Levels

    @property
    def size(self) -> tuple[int, int]:
        return self.grid.size

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, np.ndarray]:
        with gdal_settings():
            warped = self._warped(self.file.grid, self.grid.part(box, size))
        picture = Image.fromarray(np.moveaxis(warped[:3], 0, 2))
        return with_levels_noted(picture, self.levels), warped[3] > 127

    def _warped(self, source: Grid, target: Grid) -> np.ndarray:
        """[4, height, width]: red, green, blue and opacity."""
        from rasterio.warp import Resampling, reproject

        warped = np.zeros((4, *target.size[::-1]), np.uint8)
        if box := source.covering(target, _KERNEL):
            most = _FINEST * max(target.size) + 2 * _KERNEL
            size = min(int(box[2]), most), min(int(box[3]), most)
            picture, valid = self.file.read(box, size)
            reproject(
                np.moveaxis(np.dstack([np.asarray(picture), np.uint8(255) * valid]), 2, 0),
                warped,
                **_between(source.part(box, size), target),
                src_alpha=4,
                dst_alpha=4,
                resampling=Resampling.cubic,
            )
        return warped
