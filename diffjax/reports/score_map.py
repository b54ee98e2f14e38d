"""The regions' scores as a GeoTIFF on the after image's grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffjax import atomic
from diffjax.images.map_file import gdal_settings
from diffjax.images.masks import scores_within
from diffjax.images.pair import ImagePair
from diffjax.records import Region

_NOT_COMPARED = -1
_BLOCK = 1024


def write_score_map(path: Path, pair: ImagePair, regions: Sequence[Region]) -> None:
    """It is put together in memory, since GDAL only logs a write that fails, as on a full disk."""
    import rasterio

    grid = pair.ground
    assert grid
    boxes = np.reshape([region.box for region in regions], (-1, 4))
    layout = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "bigtiff": "if_safer"}
    with gdal_settings(), rasterio.MemoryFile() as content:
        with content.open(
            *("GTiff", *grid.size, 1, grid.crs, grid.transform, "float32"),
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
                near = np.flatnonzero(
                    (starts + boxes[:, 2:] > 0).all(1) & (starts < block[2:]).all(1)
                )
                scores = scores_within(
                    [(regions[i].outline, regions[i].score) for i in near.tolist()], block
                )
                if (valid := pair.crop(block).valid) is not None:
                    scores[~valid] = _NOT_COMPARED
                file.write(scores, 1, window=window)
        atomic.write_bytes(path, content.read())
