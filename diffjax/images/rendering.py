"""How far two images of a steady scene differ by more than their rendering.

A pixel has changed if noise, compression and another smoothing of the same edge cannot explain it.
Errors count against the contrast around them, since those causes all grow with it.
"""

import functools
import itertools
from typing import NamedTuple

import cv2
import numpy as np

NOISE = 10  # levels, of 255, by which any pixel may differ
CELL, _SECTION, _MARGIN = 4, 256, 20  # pixels; sections keep a large image's arrays small
_LUMA_AND_HUES = np.array([[0.299, 0.587, 0.114], [0.701, -0.587, -0.114], [-0.299, -0.587, 0.886]])
_SOFT_BLUR, _SOFT_WINDOW = 0.7, 5  # a stroke of small print still shows
_SHARP_WINDOW, _CONTRAST_WINDOW = 3, 7
_WIDE_BLUR, _WIDE_WINDOW = 2.5, 13  # wider than JPEG's cells of colour
_LEAST_CONTRAST, _LEAST_TONE_CONTRAST, _LEAST_HUE_CONTRAST = 60, 12, 22  # levels
_EDGE = 40  # levels
_LEAST_TONED = 5.5  # cells near each other; a browser darkens a short stroke between two pixels
_FRINGE = 0.15  # the colour that sub-pixel text shows, as a share of its contrast


class _Bounds(NamedTuple):
    """What is tolerated: some times the error that is usual in the pair, within bounds."""

    times: float
    least: float
    most: float

    def usual(self, errors: np.ndarray, edges: np.ndarray) -> float:
        calm = cv2.dilate(errors, _square(5)) <= self.most
        groups = (errors[cells] for cells in (calm, calm & edges) if cells.any())
        return max((float(np.quantile(group, 0.95)) for group in groups), default=0)

    def beyond(self, errors: np.ndarray, usual: float) -> np.ndarray:
        """Errors that are not tolerated, as multiples of the least, so that noise lowers none."""
        return (errors > np.clip(self.times * usual, self.least, self.most)) * errors / self.least


_BOUNDS = (
    _Bounds(2.6, 0.085, 0.21),
    _Bounds(1.8, 0.13, 0.22),
    _Bounds(5.0, 0.15, 0.24),
    _Bounds(4.5, 0.42, 0.7),
)


def gaps_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """[height, width]: the difference in the channel that differs most."""
    return functools.reduce(cv2.max, cv2.split(cv2.absdiff(before, after)))


def edges_of(image: np.ndarray) -> np.ndarray:
    """[height, width]: the highest less the lowest value around each pixel, in any channel."""
    return functools.reduce(cv2.max, cv2.split(_span(image, 3)))


def in_cells(values: np.ndarray) -> np.ndarray:
    """The highest in each."""
    return cv2.dilate(values, _square(CELL), anchor=(0, 0))[::CELL, ::CELL]


def beyond_rendering(before: np.ndarray, after: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """For each cell: 0 if it is the same, and else over 1."""
    gaps = gaps_between(before, after)
    differs = in_cells(gaps if valid is None else gaps * valid) > NOISE
    if not differs.any():
        return np.zeros(differs.shape, np.float32)
    if valid is not None:
        before = np.where(valid[..., None], before, after)
    edges = in_cells(edges_of(after)) > _EDGE
    errors = _by_sections(before, after, differs)
    usual = [bounds.usual(own, edges) for bounds, own in zip(_BOUNDS, errors, strict=True)]
    usual[1] = max(usual[:2])  # Letters that snap to other pixels are mostly sharp, but not all.
    soft, sharp, tone, hue = map(_Bounds.beyond, _BOUNDS, errors, usual)
    tone *= cv2.blur((tone > 0).astype(np.float32), (7, 7)) * 7**2 > _LEAST_TONED
    # Blurred, anti-aliasing and JPEG fade. Sharp, letters that moved apart can each be followed.
    return differs * np.max([np.minimum(soft, sharp), tone, hue], axis=0)


def _by_sections(before: np.ndarray, after: np.ndarray, differs: np.ndarray) -> np.ndarray:
    """[4, rows, columns]: the highest of `_errors` in each cell, where any cell `differs`."""
    found, side = np.zeros((len(_BOUNDS), *differs.shape), np.float32), _SECTION // CELL
    for first_row, first in itertools.product(*(range(0, n, side) for n in differs.shape)):
        section = differs[first_row : first_row + side, first : first + side]
        column, row, columns, rows = cv2.boundingRect(section.astype(np.uint8))
        if not columns:
            continue
        top, left = CELL * (first_row + row), CELL * (first + column)
        x, y = max(0, left - _MARGIN), max(0, top - _MARGIN)
        block = np.s_[y : top + CELL * rows + _MARGIN, x : left + CELL * columns + _MARGIN]
        for cells, errors in zip(found, _errors(before[block], after[block]), strict=True):
            own = in_cells(errors[top - y :, left - x :])[:rows, :columns]
            cells[top // CELL :, left // CELL :][:rows, :columns] = own
    return found


def _errors(*images: np.ndarray) -> list[np.ndarray]:
    """Of the shape, blurred and sharp; of the tone; and of the hue."""
    colours = [cv2.transform(x.astype(np.float32), _LUMA_AND_HUES) for x in images]
    sharp = [cv2.extractChannel(x, 0) for x in colours]
    soft = [cv2.GaussianBlur(x, (0, 0), _SOFT_BLUR) for x in sharp]
    wide = [cv2.GaussianBlur(x, (0, 0), _WIDE_BLUR) for x in colours]
    tones, hues = [x[..., 0].copy() for x in wide], [x[..., 1:].copy() for x in wide]

    def contrast(both: list[np.ndarray], window: int) -> np.ndarray:
        return np.maximum(*(_span(x, window) for x in both))

    # A shift leaves the amount of ink as it was, which pale lines and greyer print do not.
    outside = [
        np.maximum(a - cv2.dilate(b, _square(3)), cv2.erode(b, _square(3)) - a)
        for a, b in (tones, tones[::-1])
    ]
    of_soft = contrast(soft, _CONTRAST_WINDOW)
    of_hues = np.maximum(*cv2.split(np.minimum(*(_span(x, _WIDE_WINDOW) for x in hues))))
    return [
        _unexplained_by_shifts(soft, _SOFT_WINDOW) / _at_least(of_soft, _LEAST_CONTRAST),
        _unexplained_by_shifts(sharp, _SHARP_WINDOW)
        / _at_least(contrast(sharp, _CONTRAST_WINDOW), _LEAST_CONTRAST),
        np.maximum(*outside).clip(min=0)
        / _at_least(contrast(tones, _WIDE_WINDOW), _LEAST_TONE_CONTRAST),
        np.maximum(*cv2.split(cv2.absdiff(*hues)))
        / _at_least(_at_least(of_hues, _FRINGE * of_soft), _LEAST_HUE_CONTRAST),
    ]


def _at_least(contrast: np.ndarray, least: float | np.ndarray) -> np.ndarray:
    return np.sqrt(contrast**2 + least**2)


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _span(image: np.ndarray, window: int) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _square(window))


def _unexplained_by_shifts(both: list[np.ndarray], window: int) -> np.ndarray:
    """The root mean square error around each pixel, under its best shift of up to a pixel."""
    old, new = both
    return np.maximum(_unexplained(old, new, window), _unexplained(new, old, window))


def _unexplained(old: np.ndarray, new: np.ndarray, window: int) -> np.ndarray:
    least = np.full_like(new, np.inf)
    for moved in (both for down in _shifted(old, 0) for both in _shifted(down, 1)):
        least = cv2.min(least, cv2.sqrBoxFilter(moved - new, -1, (window, window)))
    # A window that holds two letters fits no shift, so one beside the pixel may also explain it.
    return np.sqrt(cv2.erode(least, _square(3)).clip(min=0))


def _shifted(values: np.ndarray, axis: int) -> list[np.ndarray]:
    """By each half pixel up to one pixel either way."""
    lines = np.arange(values.shape[axis])
    ahead, behind = (values.take(lines + step, axis, mode="clip") for step in (1, -1))
    return [ahead, (ahead + values) / 2, values, (values + behind) / 2, behind]
