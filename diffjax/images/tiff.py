"""What a TIFF file means: its main page, colours, transparency, missing data and place.

tifffile reads the tags. The values may come from tifffile, which knows stacks and every type of
number; from Pillow, which knows CMYK and the like; or from GDAL, which reads a part of a map.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from diffjax.images.files import File
from diffjax.images.geotiff import Tags, control_points_of, is_placed, placement_of
from diffjax.images.levels import Levels
from diffjax.images.memory import pillow_values
from diffjax.images.pillow_file import pillow_image, without_bomb_warning
from diffjax.images.problems import MAX_PIXELS, Unusable, require_size
from diffjax.images.raster import Alpha, Raster, outnumber, upright_mask, white_of

if TYPE_CHECKING:
    from tifffile import TiffFile

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF

_WHITE_IS_ZERO, _GREY, _RGB = 0, 1, 2
_ALPHAS: dict[int, Alpha] = {1: "premultiplied", 2: "straight", 999: "straight"}
_PILLOW_COMPRESSIONS = (1, 5, 6, 7, 8, 32773, 32946)  # none, LZW, JPEG, Deflate, PackBits
_GEOGRAPHIC_TAGS = (33550, 33922, 34264, 34735, 42112, 42113)  # GeoTIFF's and GDAL's own
_STATED_COLOUR = re.compile(r'sample="(\d+)" role="colorinterp">(Red|Green|Blue)<')
_STATED_UNIT = re.compile(r'sample="\d+" role="(?:offset|scale)">[^<]*')
_QUARTER_TURNS = (5, 6, 7, 8)  # the orientations that swap width and height
_ADVICE = "if it holds data, such as near infrared, give --bands=1,2,3"

_reading = ContextVar("reading", default=False)


class Tiff:
    """`interpreted` still works once the file is closed."""

    def __init__(self, file: File, tiff: TiffFile):
        page = _main_page(tiff)
        self._file, self._tiff, self._page = file, tiff, page
        self._orientation = page.tags.valueof("Orientation", 1)
        no_data = page.tags.valueof("GDAL_NODATA")
        self._no_data = float(no_data.replace(",", ".")) if no_data else None
        self._metadata = str(page.tags.valueof("GDAL_METADATA"))
        stated = {colour: int(band) for band, colour in _STATED_COLOUR.findall(self._metadata)}
        order = tuple(stated.get(colour, -1) for colour in ("Red", "Green", "Blue"))
        if page.photometric == _RGB:  # where GDAL states only the colours that are elsewhere
            order = tuple(usual if band < 0 else band for usual, band in enumerate(order))
        self._is_rgb = len({*order} & {*range(page.samplesperpixel)}) == 3
        self._order = order if self._is_rgb and order != (0, 1, 2) else ()
        self._is_rgb |= page.photometric == _RGB
        self._alphas = [_ALPHAS.get(kind, "") for kind in page.extrasamples]  # of the extra bands
        if page.photometric == _RGB and page.samplesperpixel == 4 and not self._alphas:
            self._alphas = ["straight"]

    @property
    def size(self) -> tuple[int, int]:
        size = self._page.imagewidth, self._page.imagelength
        if _has_a_page_per_row(self._tiff):
            size = self._tiff.series[0].shape[1], self._tiff.series[0].shape[0]
        require_size(*size)
        return size[::-1] if self._orientation in _QUARTER_TURNS else size

    @property
    def tags(self) -> Tags:
        page = self._page
        is_float = page.dtype is not None and page.dtype.kind == "f"
        is_masked = is_placed(page) and (any(self._alphas) or self._mask_page() is not None)
        may_lack_data = bool(is_float or is_masked or self._no_data is not None)
        units = tuple(_STATED_UNIT.findall(self._metadata))
        return Tags(placement_of(page), may_lack_data, units, control_points_of(page))

    def raster(self, levels: Levels) -> Raster:
        tiff, page = self._tiff, self._page
        require_size(page.imagewidth, page.imagelength, page.samplesperpixel * page.imagedepth)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > tiff.filehandle.size:
            raise ValueError("it is cut short")
        if page.photometric not in (_WHITE_IS_ZERO, _GREY, _RGB) or np.max(page.bitspersample) < 8:
            return self._raster_from_pillow()
        if page.dtype is None or page.dtype.kind not in "uif":
            raise Unusable("holds values that are not real numbers; save their magnitude")

        is_first = page is tiff.pages.first
        is_stack = is_first and page.samplesperpixel == 1 and tiff.series[0].size > page.size
        doubt = ""
        if _has_a_page_per_row(tiff) or (is_stack and levels.bands):
            values = _stacked_bands(tiff)
        elif self._is_ordinary and is_first and not is_stack:
            return self._raster_from_pillow()
        else:
            values = _bands(page)
            if is_stack:
                doubt = "only the first page is read; if the pages are bands, choose with --bands"
        raster = self.interpreted(values, self.opacity_band(values, levels))
        if raster.colours == 3 and raster.alpha == "straight" and not self._is_from_gdal:
            between, opaque = _between_and_opaque(values[..., 3])
            if between.sum() > opaque.sum():
                doubt = f"the fourth band is read as transparency; {_ADVICE}"
        return replace(raster, orientation=self._orientation, doubt=doubt)

    def picture(self, levels: Levels) -> Image.Image:
        return self.raster(levels).picture(levels)

    @property
    def has_plain_bytes(self) -> bool:
        return self._page.dtype in (np.uint8, bool)

    def later_frames(self, levels: Levels) -> Iterator[bytes]:
        """The other pictures, which thumbnails, masks, rows and chosen bands are not."""
        if _has_a_page_per_row(self._tiff) or (levels.bands and self._page.samplesperpixel == 1):
            return
        for page in (page.aspage() for page in self._tiff.pages):
            if page.offset != self._page.offset and not (page.is_reduced or page.is_mask):
                require_size(page.imagewidth, page.imagelength, page.samplesperpixel)
                yield page.asarray(maxworkers=1).tobytes()

    def require_readable(self, levels: Levels) -> None:
        self.picture(levels)

    def valid_pixels(self, levels: Levels) -> np.ndarray:
        raster = self.raster(levels)
        if raster.colours == 3 and raster.entries is None:  # also where Pillow made the RGB
            raster = replace(raster, no_data=self._no_data)
        valid = upright_mask(raster.valid_pixels(levels), raster.orientation)
        if is_placed(self._page) and (mask := self._mask_page()) is not None:
            valid = valid & upright_mask(_bands(mask)[..., 0] > 0, self._orientation)
        return valid

    def opacity_band(self, values: np.ndarray, levels: Levels) -> int | None:
        """Judged from all of the image's values, or from a sample of them."""
        page, count = self._page, values.shape[2]
        first = 3 if page.photometric == _RGB else page.samplesperpixel - len(self._alphas)
        bands = (band for band, alpha in enumerate(self._alphas, first) if alpha)
        band = next((band for band in bands if (3 if self._is_rgb else 1) <= band < count), None)
        if band != 3:
            return band
        if levels.bands:  # A map's mask still holds. Any other fourth band may be data.
            between, opaque = _between_and_opaque(values[..., 3])
            is_mask = (
                is_placed(page) and 3 not in levels.band_indices and opaque.sum() > between.sum()
            )
            return band if is_mask else None
        if not self._colours(count):
            return None
        # GDAL tags any fourth band of bytes as alpha. Its real masks are mostly clear or opaque.
        if self._is_from_gdal and "straight" in self._alphas:
            unclear = f"has a fourth band that may or may not be transparency; {_ADVICE}"
            return None if outnumber(*_between_and_opaque(values[..., 3]), unclear) else band
        return band

    def interpreted(
        self, values: np.ndarray, opacity: int | None, palette: np.ndarray | None = None
    ) -> Raster:
        """Of all of the image or any part, as it is stored. `palette` is [entries, 3]."""
        mask = None
        if is_placed(self._page) and opacity is not None:  # a map has no data where transparent
            # Other types have no agreed value for opaque.
            opaque = white_of(values.dtype) if values.dtype in (np.uint8, np.uint16) else 1
            mask = values[..., opacity] > opaque / 2
        if palette is not None:
            entries = values[..., 0]
            valid = entries != self._no_data
            mask = valid if mask is None else valid & mask
            return Raster(palette[entries] * valid[..., None], 3, mask=mask, entries=entries)
        colours = self._colours(values.shape[2])
        is_blended = opacity == colours and (mask is None or values.dtype in (np.uint8, np.uint16))
        alpha = next(filter(None, self._alphas)) if is_blended else ""
        inverted = self._page.photometric == _WHITE_IS_ZERO
        return Raster(
            values,
            colours,
            alpha,
            no_data=self._no_data,
            inverted=inverted,
            mask=mask,
            order=self._order,
        )

    def _colours(self, bands: int) -> int:
        """How many leading bands are the picture. GDAL hands over CMYK and the like as RGB."""
        page = self._page
        is_converted = page.photometric > _RGB and page.dtype == np.uint8 and bands > 2
        if self._is_rgb or is_converted:
            return 3
        if bands == 2 and any(self._alphas):
            return 1
        return bands if bands in (1, 3) else 0  # GDAL calls three bands grey unless they are bytes

    @property
    def _is_from_gdal(self) -> bool:
        """Without coordinates, GDAL is known by stating the sample format, and no resolution."""
        tags = self._page.tags
        return any(tag in tags for tag in _GEOGRAPHIC_TAGS) or (
            "SampleFormat" in tags and "XResolution" not in tags
        )

    @property
    def _is_ordinary(self) -> bool:
        page = self._page
        return (
            page.dtype == np.uint8
            and page.samplesperpixel == (3 if page.photometric == _RGB else 1)
            and self._no_data is None
            and not self._order
            and page.compression in _PILLOW_COMPRESSIONS
            and not (self._tiff.is_bigtiff and self._tiff.byteorder == ">")
        )

    def _mask_page(self) -> Any:
        pages = (page.aspage() for page in self._tiff.pages)
        size = self._page.shaped[2:4]
        return next((page for page in pages if page.is_mask and page.shaped[2:4] == size), None)

    def _raster_from_pillow(self) -> Raster:
        """Pillow turns it upright, and makes grey or RGB of all but a palette."""
        if self._page.is_subifd:
            raise Unusable("keeps its picture behind a thumbnail; save it as a plain TIFF or PNG")
        with pillow_image(self._file, self._page.index) as image:
            is_large = image.width * image.height > (Image.MAX_IMAGE_PIXELS or MAX_PIXELS)
            with without_bomb_warning() if is_large else nullcontext():
                image.load()
            if image.mode != "P":
                return Raster.plain(pillow_values(image))
            palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
            return self.interpreted(np.asarray(image)[..., None], None, palette)


@contextmanager
def opened_tiff(file: File) -> Iterator[TiffFile]:
    import tifffile

    tifffile.logger().addFilter(_is_not_ours)
    token = _reading.set(True)
    file.seek(0)
    try:
        # A microscope's file would otherwise draw on its neighbours, which its key does not cover.
        alone: dict[str, Any] = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
        with tifffile.TiffFile(file, name="image", **alone) as tiff:
            if not tiff.pages:
                raise ValueError("it is cut short")
            yield tiff
    finally:
        _reading.reset(token)


def _is_not_ours(record: logging.LogRecord) -> bool:
    """tifffile logs a line for each odd tag of each file, without naming the file."""
    return not _reading.get()


def _main_page(tiff: TiffFile) -> Any:
    """The first, unless that is marked as a thumbnail."""
    first = tiff.pages.first
    if not first.is_reduced:
        return first
    pages = [*tiff.pages, *(first.pages or ())]
    return max(pages, key=lambda page: page.keyframe.imagewidth).aspage()


def _bands(page: Any) -> np.ndarray:
    separate, _, height, width, together = page.shaped
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return np.moveaxis(planes, 0, 2).reshape(height, width, separate * together)


def _has_a_page_per_row(tiff: TiffFile) -> bool:
    """tifffile and scikit-image store a [height, width, bands] array so, unless told otherwise."""
    if not tiff.is_shaped or tiff.pages.first.samplesperpixel > 1:
        return False
    series = tiff.series[0]
    return series.axes in ("QYX", "YXC", "YXS") and series.shape[2] < min(series.shape[:2])


def _stacked_bands(tiff: TiffFile) -> np.ndarray:
    series, page = tiff.series[0], tiff.pages.first
    require_size(page.imagewidth, page.imagelength, series.size // page.size)
    values = series.asarray(maxworkers=1)
    if _has_a_page_per_row(tiff):
        return values
    # A stack over time or depth as well gives the channels of its first plane.
    band_axis = max(series.axes.find("C"), 0)
    first = tuple(slice(None) if axis == band_axis else 0 for axis in range(values.ndim - 2))
    return np.moveaxis(values[first], 0, 2)


def _between_and_opaque(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A signed band has no agreed value for opaque, and GDAL's own programs write either."""
    is_signed = band.dtype.kind == "i"
    opaque = (
        np.isin(band, (255, np.iinfo(band.dtype).max))
        if is_signed
        else band >= white_of(band.dtype)
    )
    return (band > 0) & ~opaque, opaque
