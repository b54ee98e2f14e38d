"""Which rows of one page are which rows of another, as `diff` matches lines.

Rows need only look alike, so that JPEG or an edit does not break their match. A few offsets are
proposed, and dynamic programming chooses the cheapest way through them from top to bottom.
"""

from typing import NamedTuple

import cv2
import numpy as np

_BINS = 128  # across a row
_CHUNK, _MOST_TRIES = 24, 32  # rows that are looked for together, and how often
_JUMP = 6000.0  # the cost of another offset: that of an edge of 24 pixels, or of two letters
_STAYING = 0.1  # what stays in its place, such as a side bar, has so much say
_MOST_JUMPS = 48


class Run(NamedTuple):
    """Rows that follow each other in both pages."""

    before: int
    after: int
    length: int


def matching_rows(before: np.ndarray, after: np.ndarray) -> list[Run]:
    """Of two grey images of one width. The rows between the runs are in only one of them."""
    old, new = _looks(before), _looks(after)
    offsets = _proposed(old, new)
    return _cheapest(old, new, offsets)


def _looks(grey: np.ndarray) -> np.ndarray:
    """[rows, bins]: how each differs from its neighbours, so that plain ground has no say."""
    width = grey.shape[1]
    bins = cv2.resize(
        grey.astype(np.float32), (min(width, _BINS), len(grey)), interpolation=cv2.INTER_AREA
    )
    slopes = cv2.Sobel(bins, -1, 0, 1, ksize=1, borderType=cv2.BORDER_REPLICATE) / 2
    return (slopes - slopes.clip(-1, 1)) * (width / bins.shape[1])  # less any noise


def _laid(old: np.ndarray, offset: int, length: int) -> np.ndarray:
    """So many rows lower."""
    laid, start = np.zeros((length, old.shape[1]), old.dtype), max(0, offset)
    part = old[start - offset :][: max(0, length - start)]
    laid[start : start + len(part)] = part
    return laid


def _proposed(old: np.ndarray, new: np.ndarray) -> list[int]:
    """Each new offset is where the first rows that none explains are found in the other page."""
    offsets = list(dict.fromkeys([0, len(new) - len(old)]))

    def errors(offset: int) -> np.ndarray:
        return np.abs(new - _laid(old, offset, len(new))).sum(1)

    window = np.ones(_CHUNK)
    ink = np.convolve(np.abs(new).sum(1), window)[_CHUNK - 1 :]
    left = np.min([np.convolve(errors(x), window)[_CHUNK - 1 :] for x in offsets], 0)
    is_open, squares = ink > _JUMP / 2, np.convolve((old**2).sum(1), window)[_CHUNK - 1 :]
    for _ in range(_MOST_TRIES):
        if not (is_open := is_open & (left > ink / 4)).any():
            break
        first = int(is_open.argmax())
        first += int(ink[first : first + _CHUNK].argmax())
        chunk = new[first : first + _CHUNK]
        is_open[: first + _CHUNK] = False
        products = np.vstack([old, np.zeros_like(chunk)]) @ chunk.T
        alike = sum(products[row : row + len(old), row] for row in range(len(chunk)))
        misfits = (squares - 2 * alike) / (chunk**2).sum() + 1
        # Of rows that are all alike, the nearest.
        misfits += 0.01 * np.log1p(np.abs(first - np.arange(len(old)) - offsets[-1]))
        if misfits.min() < 0.5 and (offset := first - int(misfits.argmin())) not in offsets:
            offsets.append(offset)
            left = np.minimum(left, np.convolve(errors(offset), window)[_CHUNK - 1 :])
    return offsets


def _cheapest(old: np.ndarray, new: np.ndarray, offsets: list[int]) -> list[Run]:
    """Matched rows cost their difference, and rows that are left out all their detail."""
    rows, shifts = len(new), np.array(offsets)[:, None]
    moves = np.abs(new - _laid(old, 0, rows)) > 0
    # Only beside what has moved, or rows above the first change could be shifted for nothing.
    moves |= np.convolve(moves.any(1), np.ones(2 * _CHUNK))[:rows, None] == 0
    of_old = np.vstack([moves, np.ones((max(0, len(old) - rows), old.shape[1]), bool)])[: len(old)]

    def summed(costs: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(costs.sum(1), dtype=float)])

    def weighed(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return summed(np.abs(errors) * np.where(counts, np.float32(1), np.float32(_STAYING)))

    new_ink, old_ink = summed(np.abs(new)), summed(np.abs(old))
    along = np.array(
        [weighed(new - _laid(old, x, rows), moves | _laid(of_old, x, rows)) for x in offsets]
    )
    # A state is an offset, and a boundary between two rows of the after page.
    at = np.arange(rows + 1)
    exists = (at >= shifts) & (at - shifts <= len(old))
    passed = new_ink + old_ink[(at - shifts).clip(0, len(old))]
    jump = _JUMP * (1 + (np.abs(new).any(1)[at.clip(max=rows - 1)]))  # more through a letter
    is_first = at == shifts.clip(min=0)
    entering = np.where(is_first, passed + _JUMP * (shifts != 0), np.inf)
    came_from = np.full(entering.shape, -1)
    for _ in range(_MOST_JUMPS):
        best = np.minimum.accumulate(entering - along, axis=1) + along
        best[~exists], is_better = np.inf, np.zeros(1, bool)
        for source, shift in enumerate(offsets):
            left_at = at - (shifts - shift).clip(min=0)
            costs = (best[source] - passed[source])[left_at.clip(min=0)] + passed + jump
            better = exists & (left_at >= 0) & (costs < best - 1) & (costs < entering)
            entering[better], came_from[better] = costs[better], source
            is_better |= better.any()
        if not is_better:
            break
    ends = np.minimum(rows, len(old) + shifts[:, 0]).clip(min=0)
    states = np.arange(len(offsets))
    totals = (best - passed)[states, ends] + _JUMP / 2 * (shifts[:, 0] != rows - len(old))
    state = int(totals.argmin())
    end, runs = int(ends[state]), []
    while True:
        start = int((entering - along)[state, : end + 1].argmin())
        runs.append(Run(start - offsets[state], start, end - start))
        if (source := int(came_from[state, start])) < 0:
            return [run for run in runs[::-1] if run.length]
        state, end = source, start - max(0, offsets[state] - offsets[source])
