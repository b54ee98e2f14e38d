"""Which library decodes a file. All but Pillow are imported only when a file needs them."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps

from diffjax.images import tiff
from diffjax.images.levels import DEFAULT_LEVELS, Levels
from diffjax.images.memory import is_deep, pillow_values
from diffjax.images.problems import MISSING, Unusable, explained, require_size
from diffjax.images.raster import Raster, upright_rgb

# Pillow knows more, but some of those (EPS) start other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP", "PPM", "JPEG2000", "AVIF")
_HEIC = re.compile(rb".{4}ftyp(.{4})*?he[iv][cxms]", re.DOTALL)
_DEEP_COLOUR_PNG = re.compile(rb"\x89PNG.{20}\x10[^\0]", re.DOTALL)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """The file. Any failure while it is open becomes an `ImageError` that names it."""
    with explained(os.fspath(path)):
        # Path.expanduser raises for a name such as "~old.png".
        found = Path(os.path.expanduser(path))  # noqa: PTH111
        if not found.is_file():
            raise Unusable("is not a file; name an image" if found.exists() else MISSING)
        with found.open("rb") as file:
            yield file


def read_picture(file: BinaryIO, levels: Levels) -> Image.Image:
    if levels != DEFAULT_LEVELS or _is_tiff(file):
        return read_raster(file, levels).picture(levels)
    with _pillow_image(file) as image:
        if is_deep(image):
            return Raster.plain(pillow_values(image)).picture(levels)
        return upright_rgb(image)


def read_raster(file: BinaryIO, levels: Levels) -> Raster:
    if _is_tiff(file) and (raster := tiff.tiff_raster(file, levels)):
        return raster
    is_cut_by_pillow = _DEEP_COLOUR_PNG.match(_head(file))
    with _pillow_image(file) as image:
        if not is_cut_by_pillow:
            return Raster.plain(pillow_values(image))
        import imagecodecs

        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        file.seek(0)
        return Raster.plain(imagecodecs.png_decode(file.read()), orientation)


def read_size(file: BinaryIO) -> tuple[int, int]:
    if _is_tiff(file):
        return tiff.tiff_size(file)
    with _pillow_image(file) as image:
        if image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return image.size
        return ImageOps.exif_transpose(image).size


def require_readable(file: BinaryIO, levels: Levels) -> None:
    """Raises what `read_picture` would, at a fraction of its cost for PNG and JPEG."""
    if levels == DEFAULT_LEVELS and not _is_tiff(file):
        with _pillow_image(file) as image:
            if image.format in ("JPEG", "MPO"):
                image.draft(None, (1, 1))  # JPEG has no checksums, so decode it, but small
                image.load()
                return
            if image.format == "PNG" and _checksums_hold(image):
                return
    read_picture(file, levels)


def _checksums_hold(png: Image.Image) -> bool:
    try:
        png.verify()
    except (OSError, SyntaxError):
        return False
    return True


def _head(file: BinaryIO) -> bytes:
    file.seek(0)
    head = file.read(64)
    file.seek(0)
    return head


def _is_tiff(file: BinaryIO) -> bool:
    return _head(file).startswith(tiff.SIGNATURES)


def _pillow_image(file: BinaryIO) -> Image.Image:
    image: Image.Image
    if _HEIC.match(_head(file)):
        from pillow_heif import HeifImageFile

        image = HeifImageFile(file)
    else:
        image = Image.open(file, formats=_available_formats())
    require_size(*image.size)
    return image


@cache
def _available_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]
