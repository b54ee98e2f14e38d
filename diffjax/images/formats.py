"""Which library decodes a file. All but Pillow are imported only when a file needs them."""

import io
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from PIL import ExifTags, Image, ImageOps

from diffjax.images import tiff
from diffjax.images.levels import DEFAULT_LEVELS, Levels
from diffjax.images.memory import is_deep, pillow_values
from diffjax.images.problems import MAX_PIXELS, MISSING, Unusable, explained, require_size
from diffjax.images.raster import Raster, upright_rgb

# Pillow knows more, but some of those (EPS) start other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP", "PPM", "JPEG2000", "AVIF")
_HEIC = re.compile(rb".{4}ftyp(.{4})*?he[iv][cxms]", re.DOTALL)
_DEEP_COLOUR_PNG = re.compile(rb"\x89PNG.{20}\x10[^\0]", re.DOTALL)
_changing_filters = threading.Lock()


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


def is_file(image: object) -> bool:
    """Whether it is a file's path, its bytes, or an open file."""
    kinds = str | os.PathLike | bytes | bytearray | memoryview
    return isinstance(image, kinds) or hasattr(image, "read")


def name_of(image: Any) -> str:
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    return str(getattr(image, "name", "the image's bytes"))


def in_memory(file: Any) -> io.BytesIO:
    """An open file's content, which can be read again as a stream's cannot."""
    with explained(name_of(file)):
        if isinstance(file, io.TextIOBase):
            raise Unusable("is open as text; open it with the mode 'rb'")
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)  # a buffer that was just written, or read before, stands at its end
        content = io.BytesIO(file.read())
    content.name = name_of(file)
    return content


@contextmanager
def opened_image(image: Any) -> Iterator[BinaryIO]:
    """`opened` for all that `is_file` accepts."""
    if isinstance(image, str | os.PathLike):
        with opened(image) as file:
            yield file
    else:
        with explained(name_of(image)):
            yield in_memory(image) if hasattr(image, "read") else io.BytesIO(image)


def read_picture(file: BinaryIO, levels: Levels) -> Image.Image:
    if levels != DEFAULT_LEVELS or is_tiff(file):
        return read_raster(file, levels).picture(levels)
    with _pillow_image(file) as image:
        if is_deep(image):
            return Raster.plain(pillow_values(image)).picture(levels)
        return upright_rgb(image)


def read_raster(file: BinaryIO, levels: Levels) -> Raster:
    if is_tiff(file) and (raster := tiff.tiff_raster(file, levels)):
        return raster
    is_cut_by_pillow = _DEEP_COLOUR_PNG.match(_head(file))
    with _pillow_image(file) as image:
        if not is_cut_by_pillow:
            return Raster.plain(pillow_values(image))
        import imagecodecs

        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        file.seek(0)
        return Raster.plain(imagecodecs.png_decode(file.read()), orientation)


def palette_entries(file: BinaryIO) -> Image.Image | None:
    """The image with its palette not yet applied, if it has one."""
    if is_tiff(file) and tiff.tiff_raster(file, DEFAULT_LEVELS):
        return None
    with _pillow_image(file) as image:
        return ImageOps.exif_transpose(image) if image.mode == "P" else None


def read_size(file: BinaryIO) -> tuple[int, int]:
    if is_tiff(file):
        return tiff.tiff_size(file)
    with _pillow_image(file) as image:
        if image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return image.size
        return ImageOps.exif_transpose(image).size


def require_readable(file: BinaryIO, levels: Levels) -> None:
    """Raises what `read_picture` would, at a fraction of its cost for PNG and JPEG."""
    if levels == DEFAULT_LEVELS and not is_tiff(file):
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


def is_tiff(file: BinaryIO) -> bool:
    return _head(file).startswith(tiff.SIGNATURES)


def _pillow_image(file: BinaryIO) -> Image.Image:
    image: Image.Image
    if _HEIC.match(_head(file)):
        from pillow_heif import HeifImageFile

        image = HeifImageFile(file)
    else:
        with _without_bomb_warning():
            image = Image.open(file, formats=_available_formats())
    if image.format == "TIFF":
        _load_main_page(image, file)
    require_size(*image.size)
    return image


def _load_main_page(image: Image.Image, file: BinaryIO) -> None:
    with tiff.opened_tiff(file) as pages:
        page = tiff.main_page(pages)
        if page.is_subifd:
            raise Unusable("keeps its picture behind a thumbnail; save it as a plain TIFF or PNG")
        number, no_data = page.index, tiff.no_data_of(page)
    image.seek(number)
    require_size(*image.size)
    is_large = image.width * image.height > (Image.MAX_IMAGE_PIXELS or MAX_PIXELS)
    with _without_bomb_warning() if is_large else nullcontext():
        image.load()
    if image.mode == "P" and no_data is not None and no_data in range(256):
        palette, first = image.getpalette() or [], 3 * int(no_data)
        image.putpalette([*palette[:first], 0, 0, 0, *palette[first + 3 :]][: len(palette)])


@contextmanager
def _without_bomb_warning() -> Iterator[None]:
    """Pillow warns below our own limit. All threads share the filters, so they take turns."""
    ignored = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with _changing_filters, ignored:
        yield


@cache
def _available_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]
