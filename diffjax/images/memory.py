"""Arrays and PIL images as rasters."""

import numpy as np
from PIL import Image, ImageOps

from diffjax.images.colour import in_srgb
from diffjax.images.levels import Levels
from diffjax.images.problems import Unusable
from diffjax.images.raster import Raster, outnumber, white_of

_FEW_BANDS = 16  # a longer last axis may be the width of a [bands, height, width] array
_FEW_PIXELS = 8


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits, which Pillow's own conversions clip at 255."""
    return image.mode.startswith(("I", "F"))


def pillow_values(image: Image.Image) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if not is_deep(image):
        if image.mode in ("RGB", "CMYK"):
            image = in_srgb(image, image.info.get("icc_profile"))
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        image = image.convert(mode + "A" if image.has_transparency_data else mode)
    return _native(np.asarray(image))


def array_raster(array: np.ndarray, levels: Levels) -> Raster:
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "buif":
        raise _misshapen(array)
    values = np.atleast_3d(_native(array))
    height, width, bands = values.shape
    has_bands_first = bands > _FEW_BANDS and height < min(width, bands)
    if has_bands_first or (bands not in (1, 3, 4) and not levels.bands):
        raise _misshapen(array)
    if not np.isfinite(values).any():
        raise Unusable("holds only NaN or infinity")
    if levels.value_range:
        return Raster.plain(values)
    return Raster.plain(values, white=_white(Raster.plain(values).shown_bands(levels)))


def _white(values: np.ndarray) -> int:
    """Arithmetic turns bytes into floats or wide integers, so here the type leaves the scale open.

    The bulk of the pixels settles it, never the brightest.
    """
    if values.dtype in (bool, np.int8, np.uint8, np.uint16):
        return white_of(values.dtype)
    brightest = values.max(axis=2)
    for white in (1, 255) if values.dtype.kind == "f" else (255,):
        within = (brightest > 0) & (brightest <= 2 * white)
        if white == 1:
            within &= brightest != np.rint(brightest)  # 1 and 2 are also the darkest bytes
        beyond = brightest > 2 * white
        unclear = f"may or may not run from 0 to {white}; give uint8 values, or --value_range"
        if outnumber(beyond, within, unclear):
            continue
        if beyond.sum() > max(_FEW_PIXELS, beyond.size / 100):
            raise Unusable(unclear)
        return white
    return 65535


def _native(array: np.ndarray) -> np.ndarray:
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _misshapen(array: np.ndarray) -> Unusable:
    return Unusable(
        f"has shape {array.shape} and type {array.dtype}; give a path, bytes, a PIL image, or "
        "numbers of shape [height, width] or [height, width, 1, 3 or 4]; more bands need --bands"
    )
