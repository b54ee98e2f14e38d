"""What changed between two photographs or scans whose pixels can be compared one by one."""

import cv2
import numpy as np

from diffjax.detection.things import box_of, patches_of, score_of, shifted, things_of, with_moves
from diffjax.images.comparison import Tolerance, compare_pixels, gain_of, unshaken
from diffjax.images.rendering import edges_of
from diffjax.records import Region

_OVERVIEW_CELL = 8  # pixels
_STEADY = 2.0  # levels, of 255, by which half of the overview differs at most
_LIGHT_SIDE, _LIGHT_WINDOW = 32, 11  # cells: of the image, and of the smallest soft shadow
_EDGE = 40  # levels
_SHAKEN, _SMALL_AREA = 0.25, 0.01  # shares of the edges, and of the image
_FLAW = 8.0  # pixels beyond the edges' wandering, in sum


def steady_changes(
    before: np.ndarray, after: np.ndarray, valid: np.ndarray | None
) -> list[Region] | None:
    """None if too much differs, as when the light, the season or the viewpoint does."""
    counted = np.ones(after.shape[:2], bool) if valid is None else valid
    before, after = _in_one_light(before, after)
    size = [-(-side // _OVERVIEW_CELL) for side in after.shape[1::-1]]
    old, new, shown = (
        cv2.resize(x.astype(np.uint16) << 7, size, interpolation=cv2.INTER_AREA) / 2**7
        for x in (before, after, counted)
    )
    if np.median(np.abs(old - new).mean(-1)[shown > 0]) > _STEADY:
        return None
    before = unshaken(before, after, 2)
    patches, covered = patches_of(before, after, valid), np.zeros_like(counted)
    for left, top, width, height in (map(int, patch.box) for patch in patches):
        covered[top : top + height, left : left + width] = True
    edges = counted & (np.minimum(edges_of(before), edges_of(after)) > _EDGE)
    if covered[counted].mean() > _SMALL_AREA and covered[edges].sum() > _SHAKEN * edges.sum():
        return None
    return with_moves(things_of(before, after, patches), before, after)


def _in_one_light(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Under one exposure and white balance, and without soft shadows."""
    gain = gain_of(before, after)
    old, new = (
        cv2.resize(x, (_LIGHT_SIDE,) * 2, interpolation=cv2.INTER_AREA) for x in (before, after)
    )
    ratios = (new.mean(-1) + 8) / ((old * gain).clip(max=255).mean(-1) + 8)
    levels = np.rint(128 + 127 * np.log2(ratios).clip(-1, 1)).astype(np.uint8)
    smooth = cv2.GaussianBlur(cv2.medianBlur(levels, _LIGHT_WINDOW).astype(np.float32), (0, 0), 1)
    light = cv2.resize((2 ** ((smooth - 128) / 127)).astype(np.float32), after.shape[1::-1])
    old, new = np.empty_like(before), np.empty_like(after)
    for channel, factor in enumerate(gain):  # one by one, since the image may be vast
        old[..., channel] = cv2.multiply(before[..., channel], light, scale=factor, dtype=cv2.CV_8U)
        # What was too bright for the before image to hold cannot be compared.
        new[..., channel] = cv2.min(
            after[..., channel], cv2.convertScaleAbs(light, alpha=255 * factor)
        )
    return old, new


def scan_changes(before: np.ndarray, after: np.ndarray, valid: np.ndarray | None) -> list[Region]:
    """Of black and white, where only a flaw that is deeper than the frayed edges counts."""
    compared, patches = compare_pixels(before, after, Tolerance(), np.inf), []
    for patch in compared.patches:
        strength = patch.strength * patch.mask * (valid is None or valid[patch.block])
        excess = float(strength[strength > 0.5].sum()) / _FLAW
        if excess > 1 and (box := box_of(strength > strength.max() / 2)):
            patches.append(Region(shifted(box, *patch.box[:2]), score_of(excess)))
    return things_of(*compared.images, patches)
