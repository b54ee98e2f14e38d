"""What kind of picture an image is, which decides what counts as a change in it.

Each image is judged alone, so that no change, however large, turns a screenshot into a photograph.
"""

import cv2
import numpy as np

_STEP = 24  # levels, of 255, that make an edge
_SAME_EDGES = 200  # pixels
_RULE, _LEAST_RULED = 24, 100  # pixels: of an edge too even for a lens, and of all such edges
_CLEAN = 0.95  # the share of smooth pixels, and that of the edges beside them, in sum
_MOST = 0.75
_BOLD = 0.8  # the share of a scan's ink that is in broad strokes
_FRAYED = 0.03  # of its edges


def share_edges(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether some detail is the same to the last bit, so that no camera can have moved."""
    height, width = np.minimum(before.shape, after.shape)
    before, after = before[:height, :width], after[:height, :width]
    is_same = cv2.dilate(cv2.absdiff(before, after), np.ones((9, 9), np.uint8)) == 0
    # Black beside white may well agree by chance, as a line of a scan does along its length.
    is_smoothed = (after > _STEP) & (after < 255 - _STEP)
    return (
        int(np.count_nonzero(is_same & is_smoothed & (_span(after, 3, 3) > _STEP))) >= _SAME_EDGES
    )


def mostly_agree(before: np.ndarray, after: np.ndarray) -> bool:
    """As a plain ground does, which shows no motion and needs none."""
    return before.shape == after.shape and (cv2.absdiff(before, after) < _STEP / 2).mean() > _MOST


def are_scans(before: np.ndarray, after: np.ndarray) -> bool:
    """Black and white, with broad strokes whose edges fray in another way each time."""
    if before.shape != after.shape or not any(map(_is_black_and_white, (before, after))):
        return False
    inks = [(image < 128).astype(np.uint8) for image in (before, after)]
    if any(_broad(ink) < _BOLD * ink.sum() for ink in (*inks, *(1 - ink for ink in inks))):
        return False
    differs = inks[0] ^ inks[1]
    return differs.sum() - _broad(differs) > _FRAYED * _span(inks[1], 3, 3).sum()


def _broad(mask: np.ndarray) -> int:
    """How many of its pixels are no part of a thin line."""
    return int(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).sum())


def _is_black_and_white(grey: np.ndarray) -> bool:
    return not cv2.inRange(grey, np.array(1), np.array(254)).any()


def _span(grey: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((rows, columns), np.uint8))


def is_drawn(grey: np.ndarray) -> bool:
    """Whether a program drew it, even if it also shows photographs."""
    if min(grey.shape) < _RULE or any(
        _ruled(x) >= _LEAST_RULED for x in (grey, cv2.transpose(grey))
    ):
        return True
    smooth, edges = _span(grey, 5, 5) <= 2, _span(grey, 3, 3) > 2 * _STEP
    crisp = edges & (cv2.dilate(smooth.view(np.uint8), np.ones((13, 13), np.uint8)) > 0)
    return smooth.mean() + np.count_nonzero(crisp) / (np.count_nonzero(edges) + 1) >= _CLEAN


def _ruled(grey: np.ndarray) -> int:
    """Black may be a photograph's border, and its sky burnt out to an even white."""
    is_even = (_span(grey, 1, _RULE) == 0) & (grey > 8)
    is_step = cv2.absdiff(grey[2:], grey[:-2]) > _STEP / 2
    return int(np.count_nonzero(is_even[2:] & is_even[:-2] & is_step))
