"""PNG, JPEG and the other files that need little but Pillow."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import ExifTags, Image, ImageOps

from diffjax.images.files import File, head_of
from diffjax.images.geotiff import Tags
from diffjax.images.levels import DEFAULT_LEVELS, Levels
from diffjax.images.memory import is_deep, pillow_values
from diffjax.images.problems import Unusable, require_size
from diffjax.images.raster import Raster, upright_rgb

# Pillow knows more, but some of those (EPS) start other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP", "PPM", "JPEG2000", "AVIF")
_HEIC = re.compile(rb".{4}ftyp(.{4})*?he[iv][cxms]", re.DOTALL)
_DEEP_COLOUR_PNG = re.compile(rb"\x89PNG.{20}\x10[^\0]", re.DOTALL)
_JPEG_2000_DEPTH = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)
_PLAIN_PNG = {"dpi", "gamma", "srgb", "chromaticity", "icc_profile", "Software"}
_changing_filters = threading.Lock()


@dataclass(frozen=True)
class PillowFile:
    file: File
    tags = Tags()

    @property
    def size(self) -> tuple[int, int]:
        with pillow_image(self.file) as image:
            if self._is_plain_png(image) or image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
                return image.size
            return ImageOps.exif_transpose(image).size

    def raster(self, levels: Levels) -> Raster:
        is_cut_by_pillow = _DEEP_COLOUR_PNG.match(head_of(self.file))
        with pillow_image(self.file) as image:
            if bits := self._deep_jpeg_2000(image):
                import imagecodecs

                self.file.seek(0)
                return Raster.plain(imagecodecs.jpeg2k_decode(self.file.read()), white=2**bits - 1)
            if not is_cut_by_pillow:
                entries = np.asarray(ImageOps.exif_transpose(image)) if image.mode == "P" else None
                return replace(Raster.plain(pillow_values(image)), entries=entries)
            import imagecodecs

            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            self.file.seek(0)
            return Raster.plain(imagecodecs.png_decode(self.file.read()), orientation)

    def picture(self, levels: Levels) -> Image.Image:
        if levels == DEFAULT_LEVELS:
            with pillow_image(self.file) as image:
                if not (is_deep(image) or self._deep_jpeg_2000(image)):
                    return upright_rgb(image)
        return self.raster(levels).picture(levels)

    def _deep_jpeg_2000(self, image: Image.Image) -> int:
        """Its bits, if over 8. Pillow would stretch such values to 16 bits, or cut them to 8."""
        if image.format != "JPEG2000":
            return 0
        self.file.seek(0)
        found = _JPEG_2000_DEPTH.search(self.file.read())
        bits = (found[1][0] & 127) + 1 if found else 0
        return bits * (bits > 8)

    def _is_plain_png(self, image: Image.Image) -> bool:
        """Neither turned nor keyed. Pillow would decode it all to look for a late EXIF chunk."""
        if image.format != "PNG" or image.info.keys() - _PLAIN_PNG:
            return False
        self.file.seek(0)
        return b"eXIf" not in self.file.read()

    def plain_png(self) -> Image.Image | None:
        """The picture of a usual screenshot, which libspng decodes up to three times as fast."""
        with pillow_image(self.file) as image:
            if not (
                self._is_plain_png(image) and image.mode in ("RGB", "RGBA") and self.has_plain_bytes
            ):
                return None
        import imagecodecs

        self.file.seek(0)
        picture = Image.fromarray(imagecodecs.spng_decode(self.file.read()))
        picture.info = image.info
        return upright_rgb(picture)

    @property
    def has_plain_bytes(self) -> bool:
        is_cut_by_pillow = _DEEP_COLOUR_PNG.match(head_of(self.file))
        with pillow_image(self.file) as image:
            return not (is_cut_by_pillow or is_deep(image) or self._deep_jpeg_2000(image))

    def later_frames(self, levels: Levels) -> Iterator[bytes]:
        """Of an animation. A photograph's further images are previews and the like."""
        with pillow_image(self.file) as image:
            if image.format in ("GIF", "PNG", "WEBP", "AVIF"):
                for frame in range(1, getattr(image, "n_frames", 1)):
                    image.seek(frame)
                    yield image.convert("RGBA").tobytes()

    def valid_pixels(self, levels: Levels) -> np.ndarray:
        return np.ones(self.size[::-1], bool)

    def require_readable(self, levels: Levels) -> None:
        """Raises what `picture` would, at a fraction of its cost for PNG and JPEG."""
        if levels == DEFAULT_LEVELS:
            with pillow_image(self.file) as image:
                if image.format in ("JPEG", "MPO"):
                    image.draft(None, (1, 1))  # JPEG has no checksums, so decode it, but small
                    image.load()
                    return
                if image.format == "PNG":
                    with suppress(OSError, SyntaxError):  # it may decode despite a bad checksum
                        image.verify()
                        return
        self.picture(levels)


def pillow_image(file: File, page: int = 0) -> Image.Image:
    image: Image.Image
    if b"<VRTDataset" in head_of(file):
        raise Unusable(
            "is a VRT, which names other files, and those are never opened. Put its bands into "
            "one file with `gdal_translate IN.vrt OUT.tif`"
        )
    if _HEIC.match(head_of(file)):
        from pillow_heif import HeifImageFile

        image = HeifImageFile(file)
    else:
        with without_bomb_warning():
            image = Image.open(file, formats=_available_formats())
    if page:
        image.seek(page)
    require_size(*image.size)
    return image


@contextmanager
def without_bomb_warning() -> Iterator[None]:
    """Pillow warns below our own limit. All threads share the filters, so they take turns."""
    ignored = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with _changing_filters, ignored:
        yield


@cache
def _available_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]
