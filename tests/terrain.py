"""GeoTIFFs of one piece of ground, whose pixels are half a metre wide."""

import json

import numpy as np
import rasterio
from rasterio import Affine, warp

from diffjax.images import Levels, MapFile
from tests import yards

UTM, DEGREES, MERCATOR = "EPSG:32633", "EPSG:4326", "EPSG:3857"
PLACE = Affine(0.5, 0, 400_000, 0, -0.5, 6_000_000)
GROUND = yards.ground(3, (384, 288)).clip(1, 254).astype(np.uint8)


def painted(box, colour=(250, 2, 2)):
    (x, y, width, height), pixels = box, GROUND.copy()
    pixels[y : y + height, x : x + width] = colour
    return pixels


def write_map(path, pixels, place=PLACE, crs=UTM, mask=None, **options):
    height, width, bands = pixels.shape
    shape = width, height, bands
    with rasterio.open(path, "w", "GTiff", *shape, crs, place, pixels.dtype, **options) as file:
        file.write(np.moveaxis(pixels, 2, 0))
        if mask is not None:
            file.write_mask(mask)
    return path


def write_cut(path, pixels, left, right):
    return write_map(path, pixels[:, left:right], PLACE @ Affine.translation(left, 0))


def write_projected(path, pixels, crs, zoom=1):
    """The same ground in another system, with no data in its corners."""
    height, width, _ = pixels.shape
    bounds = rasterio.transform.array_bounds(height, width, PLACE)
    place, wide, high = warp.calculate_default_transform(UTM, crs, width, height, *bounds)
    place, target = (
        place @ Affine.scale(1 / zoom),
        np.zeros((3, int(high * zoom), int(wide * zoom)), np.uint8),
    )
    grids = {"src_transform": PLACE, "src_crs": UTM, "dst_transform": place, "dst_crs": crs}
    warp.reproject(np.moveaxis(pixels, 2, 0), target, resampling=warp.Resampling.bilinear, **grids)
    return write_map(path, np.moveaxis(target, 0, 2), place, crs, nodata=0)


def pixel_metres(path):
    return MapFile(path, Levels()).grid.pixel_metres


def features_of(path):
    return json.loads(path.read_text())["features"]


def corners_of(feature):
    """Left, top, right and bottom, in the pixels of `GROUND`."""
    ring = np.transpose(feature["geometry"]["coordinates"][0])
    columns, rows = ~PLACE @ tuple(np.array(warp.transform(DEGREES, UTM, *ring)))
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])
