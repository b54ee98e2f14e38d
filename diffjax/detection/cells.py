"""What changed between two photographs, from a backbone's cells.

A cell has changed if nothing near its place in the other image looks like it. So parallax and a
swaying tree are no change, and neither image needs to be warped.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from diffjax.detection.kinds import regions_among, unit_cells
from diffjax.records import Region

_WINDOW, _FALLOFF = 1.5, 0.1  # cells within which a match is free, and the cost of each further one
_BLUR = 0.8  # cells; a single distant cell is mostly noise
# The distance that is tolerated: a base and some times a calm cell's, up to a limit.
_BASE, _OF_CALM, _MOST = 0.23, 1.5, 0.475
_OF_PEAK, _OF_TOLERATED = 0.7, 0.75  # how far down a change's own cells reach
_REACH, _EXCUSED = 8, 0.7  # cells that a near thing may come into view by, and what that explains
# Unrelated images: the distance of even the calm cells; or a lesser one, if a cell is hardly more
# like the one at its place than like those around that.
_UNRELATED, _UNLIKE, _IN_PLACE = 0.53, 0.18, 0.03


class CellChanges(NamedTuple):
    """Boxes are in shares of the after image."""

    score: float
    regions: list[Region]
    entered: np.ndarray  # the cells of the after image that may only have come into view
    is_unrelated: bool


def compare_cells(
    before: np.ndarray, after: np.ndarray, places: np.ndarray, valid: np.ndarray, has_parallax: bool
) -> CellChanges:
    """Of grids [h, w, C]. `places` [h, w, 2] are the before cells' centres in the after grid."""
    shape, (old, new) = after.shape[:2], map(unit_cells, (before, after))
    centres = np.indices(shape)[::-1].reshape(2, -1).T + 0.5
    places = places.reshape(-1, 2)
    apart = np.linalg.norm(centres[:, None] - places[None], axis=-1)
    cosines, nearest = new @ old.T, apart.argmin(1)
    likeness = cosines - _FALLOFF * (apart - _WINDOW).clip(min=0)
    is_inside = ((places >= 0) & (places <= shape[::-1])).all(1)
    before_valid = (is_inside & valid.ravel()[apart.argmin(0)]).reshape(shape)
    came = _excess(1 - likeness.max(1).reshape(shape), valid, has_parallax)
    went = _excess(1 - likeness.max(0).reshape(shape), before_valid, has_parallax)
    excess, unexcused = (
        np.maximum(came.maps, went.maps.reshape(2, -1)[:, nearest.reshape(shape)]) * valid
    )

    labels, count = ndimage.label(excess > _OF_TOLERATED)
    peaks = np.r_[0, ndimage.maximum(excess, labels, np.arange(1, count + 1))][labels]
    cells = (peaks > 1) & (excess >= _OF_PEAK * peaks)
    scores = excess / (1 + excess)
    regions = regions_among(old[nearest], new, scores, labels * cells, valid)

    in_place = (
        cosines[np.arange(len(new)), nearest].mean() - cosines[(apart > 2) & (apart < 5)].mean()
    )
    is_unrelated = min(came.calm, went.calm) > (_UNLIKE if in_place < _IN_PLACE else _UNRELATED)
    excused = (unexcused > 1) & ~(peaks > 1)
    entered = ndimage.binary_propagation(excused & ~ndimage.binary_erosion(valid), mask=excused)
    return CellChanges(float(scores.max()), regions, entered, is_unrelated)


class _Excess(NamedTuple):
    maps: (
        np.ndarray
    )  # [2, h, w]: multiples of what is tolerated, with and without the edge's excuse
    calm: float  # the distance of a cell that has not changed


def _excess(distances: np.ndarray, valid: np.ndarray, has_parallax: bool) -> _Excess:
    calm = float(np.quantile(distances[valid], 0.25)) if valid.any() else 0.0
    blurred = ndimage.gaussian_filter(distances, _BLUR)
    # Once the camera has stepped aside, what reaches in from the edge may have been there before.
    entering = blurred * ~ndimage.binary_erosion(valid) * has_parallax
    beside = ndimage.generate_binary_structure(2, 1)
    for _ in range(_REACH * has_parallax):
        entering = np.minimum(ndimage.grey_dilation(entering, footprint=beside), blurred)
    maps = np.stack([(blurred - _EXCUSED * (entering - calm).clip(min=0)) * valid, blurred * valid])
    return _Excess(maps / min(_BASE + _OF_CALM * calm, _MOST), calm)
