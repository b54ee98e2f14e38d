"""Changes in a steady scene, such as a screenshot, by its pixels at full resolution.

A pixel has changed if exposure, noise and another rendering of the same edge cannot explain it.
Errors are measured against the contrast around them, since those causes all grow with it.
"""

import itertools
from typing import NamedTuple

import numpy as np
from PIL import Image

from diffjax.detection.regions import best_first
from diffjax.images.exposure import Exposure, find_exposure
from diffjax.records import Region

_CELL, _SECTION, _MARGIN = 4, 256, 24  # pixels; sections keep a large image's arrays small
_OVERVIEW_CELL = 8
_STEADY = 2.0  # levels, of 255, by which half of the overview differs at most
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SOFT_BLUR, _SOFT_WINDOW = 0.7, 5  # a stroke of small print still shows
_SHARP_WINDOW, _CONTRAST_WINDOW = 3, 7
_COLOUR_BLUR, _COLOUR_WINDOW = 2.5, 13  # wider than JPEG's cells of colour
_LEAST_CONTRAST, _LEAST_COLOUR_CONTRAST, _EDGE = 60, 22, 40  # levels
_FRINGE = 0.15  # the colour that sub-pixel text shows, as a share of its contrast
_SHAKEN, _SMALL_AREA = 0.5, 0.01  # shares of the edges, and of the image
_JOINED_CELLS = 3  # so that the letters of a word share a box
_LEAST_GAP = 10  # levels; about the least change that is found
_MOST_REGIONS = 100


class _Tolerance(NamedTuple):
    """Some times the error that is usual in the pair, within bounds."""

    times: float
    least: float
    most: float

    def excess(self, errors: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Each cell's error as a multiple of what is tolerated."""
        from scipy import ndimage  # which is slow to import

        calm = ~ndimage.maximum_filter(errors > self.most, 5)
        usual = [np.quantile(errors[cells], 0.95) for cells in (calm, calm & edges) if cells.any()]
        return errors / np.clip(self.times * max(usual, default=0), self.least, self.most)


_OF_SOFT = _Tolerance(2.4, 0.105, 0.21)
_OF_SHARP = _Tolerance(1.7, 0.145, 0.22)
_OF_COLOUR = _Tolerance(4.5, 0.42, 0.7)


def pixel_regions(
    before: Image.Image, after: Image.Image, measured: np.ndarray | None = None
) -> tuple[Region, ...] | None:
    """In shares of two images of one size. None for photographs in which too much differs.

    Only the `measured` pixels say how much that is, since the others were made alike.
    """
    exposure = find_exposure(before, after, measured)
    overviews = [np.asarray(x.reduce(_OVERVIEW_CELL), np.float32) for x in (before, after)]
    shown = _cells_of(measured, _OVERVIEW_CELL, overviews[0].shape[:2])
    is_drawn = all(_is_drawn(overview * shown[..., None]) for overview in overviews)
    differences = np.abs(np.subtract(*exposure.levelled(*overviews))).mean(-1)
    if not is_drawn and np.median(differences[shown]) > _STEADY:
        return None
    maps = _by_sections(before, after, exposure)
    errors, scales, gaps = maps[:3], maps[3:6], maps[6]
    soft, sharp, colour = errors / scales
    counted = _cells_of(measured, _CELL, soft.shape)
    edges = counted & (scales[0] > np.hypot(_EDGE, _LEAST_CONTRAST))
    # Blurred, anti-aliasing and JPEG fade. Sharp, letters that moved apart can each be followed.
    shape = np.minimum(_OF_SOFT.excess(soft, edges), _OF_SHARP.excess(sharp, edges))
    excess = counted * np.maximum(shape, _OF_COLOUR.excess(colour, edges))
    changed = excess > 1
    is_large = changed[counted].mean() > _SMALL_AREA
    is_shaken = is_large and changed[edges].sum() > _SHAKEN * edges.sum()
    return None if is_shaken and not is_drawn else _regions(excess, gaps, after.size)


def _cells_of(measured: np.ndarray | None, side: int, shape: tuple[int, ...]) -> np.ndarray:
    """The cells that hold a measured pixel."""
    if measured is None:
        return np.ones(shape, bool)
    return np.asarray(Image.fromarray(np.uint8(255) * measured).reduce(side)) > 0


def _is_drawn(overview: np.ndarray) -> bool:
    """Whether most of it is perfectly flat. Black may be a photograph's border."""
    lit = overview[:, 1:].any(-1)
    return bool(2 * (lit & ~np.diff(overview, axis=1).any(-1)).sum() > lit.sum())


def _by_sections(before: Image.Image, after: Image.Image, exposure: Exposure) -> np.ndarray:
    """[7, rows, columns]: the highest of `_errors` in each cell."""
    width, height = after.size
    found = np.zeros((7, -(-height // _CELL), -(-width // _CELL)), np.float32)
    for top, left in itertools.product(range(0, height, _SECTION), range(0, width, _SECTION)):
        x, y = max(0, left - _MARGIN), max(0, top - _MARGIN)
        box = x, y, min(width, left + _SECTION + _MARGIN), min(height, top + _SECTION + _MARGIN)
        old, new = (np.asarray(image.crop(box), np.float32) for image in (before, after))
        maps = _errors(*exposure.levelled(old, new))[..., top - y :, left - x :]
        maps = maps[..., :_SECTION, :_SECTION]
        for axis in (-2, -1):
            maps = np.maximum.reduceat(maps, np.arange(0, maps.shape[axis], _CELL), axis)
        rows, columns = maps.shape[-2:]
        found[..., top // _CELL :, left // _CELL :][..., :rows, :columns] = maps
    return found


def _errors(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """[h, w, 3] twice -> [7, h, w]: soft, sharp and colour errors, their scales, and the gap."""
    from scipy import ndimage

    sharp = [x @ _LUMA for x in (old, new)]
    soft = [ndimage.gaussian_filter(x, _SOFT_BLUR) for x in sharp]
    contrast = np.maximum(*_spans(soft, _CONTRAST_WINDOW))
    scale = np.hypot(contrast, _LEAST_CONTRAST)
    if np.array_equal(old, new):
        return np.array([*[0 * scale] * 3, *[scale] * 3, 0 * scale])
    hues = [
        ndimage.gaussian_filter(x[..., ::2] - grey[..., None], (_COLOUR_BLUR, _COLOUR_BLUR, 0))
        for x, grey in zip((old, new), sharp, strict=True)
    ]
    errors = [
        _unexplained_by_shifts(soft[0], soft[1], _SOFT_WINDOW),
        _unexplained_by_shifts(sharp[0], sharp[1], _SHARP_WINDOW),
        np.abs(hues[0] - hues[1]).max(-1),
    ]
    fringes = np.hypot(_FRINGE * contrast, _LEAST_COLOUR_CONTRAST)
    scales = [
        scale,
        np.hypot(np.maximum(*_spans(sharp, _CONTRAST_WINDOW)), _LEAST_CONTRAST),
        np.hypot(np.minimum(*_spans(hues, _COLOUR_WINDOW)).max(-1), fringes),
    ]
    return np.array([*errors, *scales, np.abs(old - new).max(-1)])


def _spans(images: list[np.ndarray], window: int) -> list[np.ndarray]:
    """The highest less the lowest value around each pixel."""
    from scipy import ndimage

    return [ndimage.morphological_gradient(x, (window, window, 1)[: x.ndim]) for x in images]


def _unexplained_by_shifts(old: np.ndarray, new: np.ndarray, window: int) -> np.ndarray:
    """The root mean square error around each pixel, under its best shift of up to a pixel."""
    from scipy import ndimage

    least = np.full_like(new, np.inf)
    for moved in (both.T for down in _shifted(old) for both in _shifted(down.T)):
        least = np.minimum(least, ndimage.uniform_filter((moved - new) ** 2, window))
    # A window that holds two letters fits no shift, so one beside the pixel may also explain it.
    return np.sqrt(ndimage.minimum_filter(least, 3).clip(min=0))


def _shifted(values: np.ndarray) -> list[np.ndarray]:
    """Along the first axis, by each half pixel up to one pixel either way."""
    padded = np.pad(values, ((1, 1), (0, 0)), "edge")
    up, down = padded[2:], padded[:-2]
    return [up, (up + values) / 2, values, (values + down) / 2, down]


def _regions(excess: np.ndarray, gaps: np.ndarray, size: tuple[int, int]) -> tuple[Region, ...]:
    from scipy import ndimage

    changed = excess > 1
    patches, _ = ndimage.label(ndimage.maximum_filter(changed, _JOINED_CELLS))
    noise = np.quantile(gaps * (patches == 0), 0.95)
    plain_gap, regions = max(_LEAST_GAP, 2 * noise), []
    for number, block in enumerate(ndimage.find_objects(patches), start=1):
        own = patches[block] == number
        # Blurring spreads a strong change far beyond the pixels that differ.
        differs = own & (gaps[block] >= min(plain_gap, gaps[block][own].max() / 4))
        (y1, y2), (x1, x2) = (
            (np.add(span.start, [used.min(), used.max() + 1]) * _CELL / side).clip(max=1)
            for span, used, side in zip(block, np.nonzero(differs), size[::-1], strict=True)
        )
        highest = float(excess[block][own].max())
        regions.append(Region((x1, y1, x2 - x1, y2 - y1), highest / (1 + highest)))
    return best_first(regions)[:_MOST_REGIONS]
