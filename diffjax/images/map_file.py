"""A GeoTIFF that is read window by window. GDAL decodes it, and `Tiff` says what it means."""

import functools
import importlib.util
import itertools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.images.borders import blank_pixels, border_of, with_fringe, within_border
from diffjax.images.files import name_of, opened
from diffjax.images.geotiff import require_own_coordinate_system
from diffjax.images.grid import Grid
from diffjax.images.levels import Levels
from diffjax.images.loading import with_levels_noted
from diffjax.images.problems import explained, require_size
from diffjax.images.raster import Raster, white_of
from diffjax.images.tiff import Tiff, opened_tiff
from diffjax.images.types import Box

INSTALL_MAPS = 'run `pip install ".[maps]"` in your clone of diffjax'

logger = logging.getLogger(__name__)

_OVERVIEW_SIDE = 1024
_LOSSY = ("JPEG", "WEBP")
_CACHE_BYTES = 2**27  # GDAL would take a twentieth of the machine's memory
_SAMPLES_A_SIDE, _SAMPLE_SIDE = 16, 64


def can_read_maps() -> bool:
    return importlib.util.find_spec("rasterio") is not None


def gdal_settings() -> Any:
    """Files that lie beside an image are not read, since its content key does not cover them."""
    import rasterio

    return rasterio.Env(
        GDAL_CACHEMAX=_CACHE_BYTES,
        GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR",
        GDAL_PAM_ENABLED=False,
    )


class MapFile:
    """Its windows look as the same parts of `load_image`'s picture do. For one thread at a time."""

    def __init__(self, image: Any, levels: Levels, like: "MapFile | None" = None):
        """It is shown in the numbers of the map that it is `like`, where they state others."""
        import rasterio

        self.name, self._levels = name_of(image), levels
        with self._reading(), opened(image) as file, opened_tiff(file) as tiff:
            require_own_coordinate_system(tiff.pages.first)
            if isinstance(image, str | os.PathLike):
                source = Path(file.name).absolute()
            else:
                file.seek(0)
                self._content = rasterio.MemoryFile(file.read())
                source = self._content.name
            dataset = rasterio.open(source, driver="GTiff")
            # GDAL would open that file as soon as it is asked for a mask or a reduced size.
            if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") is not None:
                dataset = rasterio.open(source, driver="GTiff", OVERVIEW_LEVEL="NONE")
            self._dataset, self._tiff = dataset, Tiff(file, tiff)
            self.size: tuple[int, int] = dataset.width, dataset.height
            self.grid = Grid(self.size, dataset.transform, dataset.crs)
            self._palette, values = _palette_of(dataset), self._sampled_values()
            self._like = like if like and like.units != self.units else None
            self._opacity = self._tiff.opacity_band(values, levels)
            self.sample = self._tiff.interpreted(values, self._opacity, self._palette)
            self.sample.require_scale(levels)

    @property
    def units(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Each band's scale and offset, which turn its numbers into measurements."""
        return self._dataset.scales, self._dataset.offsets

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, np.ndarray]:
        """The box as a picture of that size, and which of its pixels hold data."""
        from rasterio.enums import MaskFlags, Resampling
        from rasterio.windows import Window

        dataset, part = self._dataset, {"window": Window(*box), "out_shape": size[::-1]}
        with self._reading():
            require_size(*size, dataset.count)
            smoothing = Resampling.average if self._palette is None else Resampling.nearest
            values = np.moveaxis(dataset.read(resampling=smoothing, **part), 0, 2)
            raster = self._tiff.interpreted(values, self._opacity, self._palette)
            valid = raster.valid_pixels(self._levels)
            if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
                valid &= dataset.read_masks(1, **part) > 0
            elif self._border:
                valid &= ~within_border(
                    self._border, self.size, box, raster.shown_bands(self._levels)
                )
            has_exact_gaps = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
            if self._is_lossy and not (has_exact_gaps or valid.all()):
                valid = ~with_fringe(~valid, size[0] / box[2])
            picture = self._in_common_numbers(raster).unchecked_picture(self._levels)
            return with_levels_noted(picture, self._levels), valid

    @property
    def _is_lossy(self) -> bool:
        return self._dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "").endswith(_LOSSY)

    def _in_common_numbers(self, raster: Raster) -> Raster:
        if not self._like:
            return raster
        bands = raster.shown_indices(self._levels)
        scale, offset = np.array(self.units)[:, None, None, bands]
        other = self._like.sample
        new_scale, new_offset = np.array(self._like.units)[
            :, None, None, other.shown_indices(self._levels)
        ]
        values = raster.values.astype(np.float32)
        values[..., bands] = (values[..., bands] * scale + offset - new_offset) / new_scale
        return replace(
            raster, values=values, no_data=None, alpha="", white=white_of(other.values.dtype)
        )

    @functools.cached_property
    def _border(self) -> Image.Image | None:
        """Many producers fill what lies outside a survey with black or white, and do not say so."""
        from rasterio.windows import Window

        dataset, (width, height) = self._dataset, self.size
        if dataset.nodata is not None or self._opacity is not None or self._palette is not None:
            return None
        bands = [band + 1 for band in self.sample.shown_indices(self._levels)]
        corners = itertools.product((0, max(0, width - 2)), (0, max(0, height - 2)))
        patches = (dataset.read(bands, window=Window(*corner, 2, 2)) for corner in corners)
        if not any(blank_pixels(np.moveaxis(patch, 0, 2)).all() for patch in patches):
            return None
        shape = tuple(-(-side // -(-max(self.size) // _OVERVIEW_SIDE)) for side in (height, width))
        if border := border_of(np.moveaxis(dataset.read(bands, out_shape=shape), 0, 2)):
            _warn_of_border(self.name)
        return border

    def _sampled_values(self) -> np.ndarray:
        """Patches from all over it, one above the other. A small file is taken whole."""
        from rasterio.windows import Window

        sides = [n if n <= _SAMPLES_A_SIDE * _SAMPLE_SIDE else _SAMPLE_SIDE for n in self.size]
        starts = (
            np.unique(np.linspace(0, length - side, _SAMPLES_A_SIDE).astype(int))
            for length, side in zip(self.size, sides, strict=True)
        )
        corners = sorted(itertools.product(*starts), key=lambda corner: corner[1])
        patches = [self._dataset.read(window=Window(*corner, *sides)) for corner in corners]
        return np.moveaxis(np.concatenate(patches, axis=1), 0, 2)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        from rasterio.errors import RasterioIOError

        with explained(self.name), gdal_settings():
            try:
                yield
            except RasterioIOError as error:  # whose own text only points to its cause
                raise ValueError(error.__cause__ or error) from None


@functools.lru_cache(64)  # A job opens a map several times.
def _warn_of_border(name: str) -> None:
    logger.warning(
        "%s has a pure black or white border, and states no no-data value. The border is not "
        "compared. To state it, run `gdal_translate -a_nodata VALUE`, or `nearblack -setmask`.",
        name,
    )


def _palette_of(dataset: Any) -> np.ndarray | None:
    """GDAL makes one up where 0 is white, which would cut deep values to 8 bits."""
    is_made_up = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
    if dataset.colorinterp[0].name != "palette" or (is_made_up and dataset.dtypes[0] != "uint8"):
        return None
    return np.array(list(dataset.colormap(1).values()), np.uint8)[:, :3]
