"""Scientific TIFF files: more than 8 bits, many bands, and what GDAL writes."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from diffjax.images.levels import Levels
from diffjax.images.problems import Unusable, require_size
from diffjax.images.raster import Alpha, Raster, outnumber, white_of

if TYPE_CHECKING:
    from tifffile import TiffFile

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF

_WHITE_IS_ZERO, _GREY, _RGB = 0, 1, 2
_ALPHAS: dict[int, Alpha] = {1: "premultiplied", 2: "straight", 999: "straight"}
_PILLOW_COMPRESSIONS = (1, 5, 6, 7, 8, 32773, 32946)  # none, LZW, JPEG, Deflate, PackBits
_GEOGRAPHIC_TAGS = (33550, 33922, 34264, 34735, 42112, 42113)  # GeoTIFF's and GDAL's own
_QUARTER_TURNS = (5, 6, 7, 8)  # the orientations that swap width and height
_ADVICE = "if it holds data, such as near infrared, give --bands=1,2,3"

_reading = ContextVar("reading", default=False)


def tiff_size(file: BinaryIO) -> tuple[int, int]:
    with opened_tiff(file) as tiff:
        page = main_page(tiff)
        size = page.imagewidth, page.imagelength
        if _has_a_page_per_row(tiff):
            size = tiff.series[0].shape[1], tiff.series[0].shape[0]
        require_size(*size)
        return size[::-1] if page.tags.valueof("Orientation") in _QUARTER_TURNS else size


def tiff_raster(file: BinaryIO, levels: Levels) -> Raster | None:
    """None for an ordinary picture: Pillow knows palettes, CMYK and the like, and tifffile not."""
    with opened_tiff(file) as tiff:
        page = main_page(tiff)
        require_size(page.imagewidth, page.imagelength, page.samplesperpixel * page.imagedepth)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > tiff.filehandle.size:
            raise ValueError("it is cut short")
        if page.photometric not in (_WHITE_IS_ZERO, _GREY, _RGB) or np.max(page.bitspersample) < 8:
            return None
        if page.dtype is None or page.dtype.kind not in "uif":
            raise Unusable("holds values that are not real numbers; save their magnitude")

        is_first = page is tiff.pages.first
        is_stack = is_first and page.samplesperpixel == 1 and tiff.series[0].size > page.size
        doubt = ""
        if _has_a_page_per_row(tiff) or (is_stack and levels.bands):
            values = _stacked_bands(tiff)
        elif _is_ordinary(page) and is_first and not is_stack:
            return None
        else:
            separate, _, height, width, together = page.shaped
            planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
            values = np.moveaxis(planes, 0, 2).reshape(height, width, separate * together)
            if is_stack:
                doubt = "only the first page is read; if the pages are bands, choose with --bands"

        colours, alpha = _meaning(page, values.shape[2])
        if alpha == "straight" and colours == 3 and not levels.bands:
            alpha, doubt = _fourth_band(page, values[..., 3])
        return Raster(
            values,
            colours,
            alpha,
            orientation=int(page.tags.valueof("Orientation", 1)),
            no_data=no_data_of(page),
            doubt=doubt,
            inverted=page.photometric == _WHITE_IS_ZERO,
        )


def main_page(tiff: TiffFile) -> Any:
    """The first, unless that is marked as a thumbnail."""
    first = tiff.pages.first
    if not first.is_reduced:
        return first
    pages = [*tiff.pages, *(first.pages or ())]
    return max(pages, key=lambda page: page.keyframe.imagewidth).aspage()


def no_data_of(page: Any) -> float | None:
    text = page.tags.valueof("GDAL_NODATA")
    return float(text.replace(",", ".")) if text else None


@contextmanager
def opened_tiff(file: BinaryIO) -> Iterator[TiffFile]:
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


def _is_ordinary(page: Any) -> bool:
    return (
        page.dtype == np.uint8
        and page.samplesperpixel == (3 if page.photometric == _RGB else 1)
        and no_data_of(page) is None
        and page.compression in _PILLOW_COMPRESSIONS
        and not (page.parent.is_bigtiff and page.parent.byteorder == ">")
    )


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


def _meaning(page: Any, bands: int) -> tuple[int, Alpha]:
    """How many bands are colour, and whether the next is opacity."""
    alpha = _ALPHAS.get(page.extrasamples[0], "") if page.extrasamples else ""
    if page.photometric == _RGB:
        return 3, "straight" if bands == 4 and not page.extrasamples else alpha
    if bands == 2 and alpha:
        return 1, alpha
    return bands if bands in (1, 3) else 0, ""  # GDAL calls three bands grey unless they are bytes


def is_transparency(band: np.ndarray) -> bool:
    """GDAL tags any fourth band of bytes as alpha. Its real masks are mostly clear or opaque."""
    unclear = f"has a fourth band that may or may not be transparency; {_ADVICE}"
    return not outnumber(*_between_and_opaque(band), unclear)


def _between_and_opaque(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    opaque = band >= white_of(band.dtype)
    return (band > 0) & ~opaque, opaque


def _fourth_band(page: Any, band: np.ndarray) -> tuple[Alpha, str]:
    # Without coordinates, GDAL is known by stating the default sample format, and no resolution.
    is_from_gdal = any(tag in page.tags for tag in _GEOGRAPHIC_TAGS) or (
        "SampleFormat" in page.tags and "XResolution" not in page.tags
    )
    if is_from_gdal:
        return "straight" if is_transparency(band) else "", ""
    between, opaque = _between_and_opaque(band)
    is_doubtful = between.sum() > opaque.sum()
    return "straight", f"the fourth band is read as transparency; {_ADVICE}" if is_doubtful else ""
