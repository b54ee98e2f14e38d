"""How far two images of a steady scene differ by more than their rendering.

A pixel has changed if noise, compression and another smoothing of the same edge cannot explain it.
Errors are valid against the contrast around them, since those causes all grow with it.
"""

import itertools
from typing import NamedTuple

import numpy as np
from PIL import Image

CELL, _SECTION, _MARGIN = 4, 256, 24  # pixels; sections keep a large image's arrays small
_OVERVIEW_CELL = 8
_STEADY = 2.0  # levels, of 255, by which half of the overview differs at most
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SOFT_BLUR, _SOFT_WINDOW = 0.7, 5  # a stroke of small print still shows
_SHARP_WINDOW, _CONTRAST_WINDOW = 3, 7
_COLOUR_BLUR, _COLOUR_WINDOW = 2.5, 13  # wider than JPEG's cells of colour
_LEAST_CONTRAST, _LEAST_COLOUR_CONTRAST, _EDGE = 60, 22, 40  # levels
_FRINGE = 0.15  # the colour that sub-pixel text shows, as a share of its contrast
_SHAKEN, _SMALL_AREA = 0.5, 0.01  # shares of the edges, and of the image


class _Bounds(NamedTuple):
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


_OF_SOFT = _Bounds(2.4, 0.105, 0.21)
_OF_SHARP = _Bounds(1.7, 0.145, 0.22)
_OF_COLOUR = _Bounds(4.5, 0.42, 0.7)


def beyond_rendering(
    before: np.ndarray, after: np.ndarray, valid: np.ndarray | None
) -> np.ndarray | None:
    """Each cell's error, as a multiple of what is tolerated.

    None for photographs in which too much differs. Only the `valid` pixels say how much that is,
    since the others were made alike.
    """
    overviews = [
        np.asarray(Image.fromarray(x).reduce(_OVERVIEW_CELL), np.float32) for x in (before, after)
    ]
    shown = _cells_of(valid, _OVERVIEW_CELL, overviews[0].shape[:2])
    is_drawn = all(_is_drawn(overview * shown[..., None]) for overview in overviews)
    if not is_drawn and np.median(np.abs(np.subtract(*overviews)).mean(-1)[shown]) > _STEADY:
        return None
    errors, scales = np.split(_by_sections(before, after), 2)
    soft, sharp, colour = errors / scales
    counted = _cells_of(valid, CELL, soft.shape)
    edges = counted & (scales[0] > np.hypot(_EDGE, _LEAST_CONTRAST))
    # Blurred, anti-aliasing and JPEG fade. Sharp, letters that moved apart can each be followed.
    shape = np.minimum(_OF_SOFT.excess(soft, edges), _OF_SHARP.excess(sharp, edges))
    excess = counted * np.maximum(shape, _OF_COLOUR.excess(colour, edges))
    changed = excess > 1
    is_large = changed[counted].mean() > _SMALL_AREA
    is_shaken = is_large and changed[edges].sum() > _SHAKEN * edges.sum()
    return None if is_shaken and not is_drawn else excess


def _cells_of(valid: np.ndarray | None, side: int, shape: tuple[int, ...]) -> np.ndarray:
    """The cells that hold a valid pixel."""
    if valid is None:
        return np.ones(shape, bool)
    return np.asarray(Image.fromarray(np.uint8(255) * valid).reduce(side)) > 0


def _is_drawn(overview: np.ndarray) -> bool:
    """Whether most of it is perfectly flat. Black may be a photograph's border."""
    lit = overview[:, 1:].any(-1)
    return bool(2 * (lit & ~np.diff(overview, axis=1).any(-1)).sum() > lit.sum())


def _by_sections(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """[6, rows, columns]: the highest of `_errors` in each cell."""
    height, width = after.shape[:2]
    found = np.zeros((6, -(-height // CELL), -(-width // CELL)), np.float32)
    for top, left in itertools.product(range(0, height, _SECTION), range(0, width, _SECTION)):
        x, y = max(0, left - _MARGIN), max(0, top - _MARGIN)
        block = np.s_[y : top + _SECTION + _MARGIN, x : left + _SECTION + _MARGIN]
        old, new = (image[block].astype(np.float32) for image in (before, after))
        maps = _errors(old, new)[..., top - y :, left - x :]
        maps = maps[..., :_SECTION, :_SECTION]
        for axis in (-2, -1):
            maps = np.maximum.reduceat(maps, np.arange(0, maps.shape[axis], CELL), axis)
        rows, columns = maps.shape[-2:]
        found[..., top // CELL :, left // CELL :][..., :rows, :columns] = maps
    return found


def _errors(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """[h, w, 3] twice -> [6, h, w]: soft, sharp and colour errors, and their scales."""
    from scipy import ndimage

    sharp = [x @ _LUMA for x in (old, new)]
    soft = [ndimage.gaussian_filter(x, _SOFT_BLUR) for x in sharp]
    contrast = np.maximum(*_spans(soft, _CONTRAST_WINDOW))
    scale = np.hypot(contrast, _LEAST_CONTRAST)
    if np.array_equal(old, new):
        return np.array([*[0 * scale] * 3, *[scale] * 3])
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
    return np.array([*errors, *scales])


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
