"""The regions' scores as a GeoTIFF on the after image's grid."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffjax import atomic
from diffjax.images.map_file import gdal_settings
from diffjax.images.pair import ImagePair
from diffjax.reports.areas import Area

_NOT_COMPARED = -1
_BLOCK = 1024


def write_score_map(path: Path, pair: ImagePair, areas: Iterable[Area]) -> None:
    import rasterio

    scored = sorted(both for area in areas for both in zip(area.scores, area.boxes, strict=True))
    boxes = np.reshape([box for _, box in scored], (-1, 4)).astype(int)
    grid = pair.ground
    assert grid
    layout = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "bigtiff": "if_safer"}
    with atomic.replacing(path) as partial, gdal_settings():
        with rasterio.open(
            *(partial, "w", "GTiff", *grid.size, 1, grid.crs, grid.transform, "float32"),
            nodata=_NOT_COMPARED,
            compress="deflate",
            **layout,
        ) as file:
            file.update_tags(TIFFTAG_SOFTWARE="Written by diffjax")
            file.set_band_description(1, "change score")
            windows = [window for _, window in file.block_windows()]
            for window in tqdm(windows, f"writing {path.name}", disable=None, leave=False, delay=1):
                block = window.flatten()
                starts = boxes[:, :2] - block[:2]
                ends = starts + boxes[:, 2:]
                scores = np.zeros(block[:1:-1], np.float32)
                for i in np.flatnonzero((ends > 0).all(1) & (starts < block[2:]).all(1)):
                    (left, top), (right, bottom) = starts[i].clip(min=0), ends[i]
                    scores[top:bottom, left:right] = scored[i][0]
                if (valid := pair.crop(block).valid) is not None:
                    scores[~valid] = _NOT_COMPARED
                file.write(scores, 1, window=window)
        # GDAL only logs a write that fails while it closes the file, as on a full disk.
        with rasterio.open(partial) as file:
            file.checksum(1)
