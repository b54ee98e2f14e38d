"""A GeoTIFF that is read window by window, through rasterio."""

import importlib.util
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.images.formats import name_of, opened_image
from diffjax.images.geotiff import require_own_coordinate_system
from diffjax.images.levels import Levels
from diffjax.images.loading import with_levels_noted
from diffjax.images.maps.grid import Grid
from diffjax.images.problems import explained, require_size
from diffjax.images.raster import Raster, white_of
from diffjax.images.tiff import is_transparency
from diffjax.records import Box

INSTALL_MAPS = "run `pip install '.[maps]'` in your clone of diffjax"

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

    def __init__(self, image: Any, levels: Levels):
        import rasterio

        self.name, self._levels = name_of(image), levels
        with self._reading():
            with opened_image(image) as file:
                require_own_coordinate_system(file)
                file.seek(0)
                if isinstance(image, str | os.PathLike):
                    source = Path(os.path.expanduser(image)).absolute()  # noqa: PTH111
                else:
                    self._content = rasterio.MemoryFile(file.read())
                    source = self._content.name
            self.dataset = rasterio.open(source, driver="GTiff")
            # GDAL would open that file as soon as it is asked for a mask or a reduced size.
            if self.dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") is not None:
                self.dataset = rasterio.open(source, driver="GTiff", OVERVIEW_LEVEL="NONE")
            self._read_meaning()

    @property
    def size(self) -> tuple[int, int]:
        return self.dataset.width, self.dataset.height

    @property
    def grid(self) -> Grid:
        return Grid(self.size, self.dataset.transform, self.dataset.crs)

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, np.ndarray]:
        """The box as a picture of that size, and which of its pixels hold data."""
        from rasterio.enums import Resampling
        from rasterio.windows import Window

        part = {"window": Window(*box), "out_shape": size[::-1]}
        with self._reading():
            require_size(*size, self.dataset.count)
            smoothing = Resampling.average if self._palette is None else Resampling.nearest
            values = np.moveaxis(self.dataset.read(resampling=smoothing, **part), 0, 2)
            raster = self._raster(values)
            measured = raster.measured_pixels(self._levels)
            if self._opacity is not None:
                measured &= values[..., self._opacity] > white_of(values.dtype) / 2
            if self._is_masked:
                measured &= self.dataset.read_masks(1, **part) > 0
            return with_levels_noted(raster.unchecked_picture(self._levels), self._levels), measured

    def _read_meaning(self) -> None:
        dataset = self.dataset
        kinds = [kind.name for kind in dataset.colorinterp]
        self._is_inverted = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
        self._palette = None
        if kinds[0] == "palette" and not (self._is_inverted and dataset.dtypes[0] != "uint8"):
            entries = dataset.colormap(1)
            self._palette = np.array([entries[i][:3] for i in range(len(entries))], np.uint8)
        values = self._sampled_values()
        self._opacity = kinds.index("alpha") if "alpha" in kinds[1:] else None
        if self._opacity == 3 and (self._levels.bands or not is_transparency(values[..., 3])):
            self._opacity = None
        is_rgb = kinds[:3] == ["red", "green", "blue"] or len(kinds) == 3
        self._colours = 3 if is_rgb else int(len(kinds) == 1 or kinds[1:] == ["alpha"])
        flags = {flag.name for flag in dataset.mask_flag_enums[0]}
        self._is_masked = flags == {"per_dataset"} or (
            self._palette is not None and "nodata" in flags
        )
        self.sample = self._raster(values)
        self.sample.require_scale(self._levels)

    def _sampled_values(self) -> np.ndarray:
        """Patches from all over it, one above the other. A small file is taken whole."""
        from rasterio.windows import Window

        sides = [n if n <= _SAMPLES_A_SIDE * _SAMPLE_SIDE else _SAMPLE_SIDE for n in self.size]
        starts = (
            np.unique(np.linspace(0, length - side, _SAMPLES_A_SIDE).astype(int))
            for length, side in zip(self.size, sides, strict=True)
        )
        corners = sorted(itertools.product(*starts), key=lambda corner: corner[1])
        patches = [self.dataset.read(window=Window(*corner, *sides)) for corner in corners]
        return np.moveaxis(np.concatenate(patches, axis=1), 0, 2)

    def _raster(self, values: np.ndarray) -> Raster:
        no_data = self.dataset.nodata
        if self._palette is not None:
            return Raster(self._palette[values[..., 0]] * (values[..., :1] != no_data), 3)
        alpha: Any = "straight" if self._opacity == self._colours else ""
        return Raster(values, self._colours, alpha, no_data=no_data, inverted=self._is_inverted)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        from rasterio.errors import RasterioIOError

        with explained(self.name), gdal_settings():
            try:
                yield
            except RasterioIOError as error:  # whose own text only points to its cause
                raise ValueError(error.__cause__ or error) from None
