"""From the changed cells of two grids to regions, each with what happened there."""

import numpy as np

from diffjax.images.boxes import around, covering
from diffjax.records import Region

MOST_REGIONS = 12  # of one grid
_BOTH = 0.25  # the share by which one image's cells must be stranger than the other's
# Another place has changed the opposite way so strongly, and what went there is so like what came.
_OPPOSITE, _ALIKE = 0.45, 0.5
_BLUR = 0.8  # cells


def unit_cells(grid: np.ndarray) -> np.ndarray:
    cells = grid.reshape(-1, grid.shape[-1]).astype(np.float32)
    return cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-6)


def regions_among(
    before: np.ndarray,
    after: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    may_hold: np.ndarray,
    is_normalised: bool = False,
) -> list[Region]:
    """Of grids [h, w, C] that line up. Each label above 0 is one change; boxes are in shares.

    Ground that a thing uncovers looks like the rest of the scene, and the thing does not. Where
    a run has normalised the grids, usual ground is near 0, which tells it better. The other end
    of a thing that moved is looked for in the cells that `may_hold` one.
    """
    from scipy import ndimage  # which is slow to import

    old, new = unit_cells(before), unit_cells(after)
    is_calm = ~ndimage.binary_dilation(labels > 0).ravel()
    ground, distances = np.concatenate([old[is_calm], new[is_calm]]), 1 - (old * new).sum(1)
    changes = sorted((labels == x for x in np.unique(labels) if x), key=lambda x: -scores[x].sum())
    regions: list[Region] = []
    is_taken = np.zeros(labels.shape, bool)
    for cells in changes:
        if is_taken[cells].any() or len(regions) == MOST_REGIONS:
            continue
        own = cells.ravel()
        weights = distances[own].clip(min=1e-6) * scores[cells] ** 2 + 1e-9
        if is_normalised:
            was, now = (weights * np.square(x[cells]).sum(1) ** 2 for x in (before, after))
        else:
            was, now = (weights * (1 - (x[own] @ ground.T).max(1, initial=0)) for x in (old, new))
        kind, strange, has, lacks = (
            ("added", now, new, old) if now.sum() > was.sum() else ("removed", was, old, new)
        )
        if abs(now.sum() - was.sum()) <= _BOTH * strange.sum():
            kind = "altered"
        thing = unit_cells(strange @ has[own])[0]
        gains = (lacks - has) @ thing
        smooth = ndimage.gaussian_filter(gains.reshape(labels.shape), _BLUR) * (
            may_hold & ~is_taken | cells
        )
        places = ndimage.label(smooth > smooth.max() / 2)[0]
        other = (places == places.flat[smooth.argmax()]) & (places > 0)
        there = unit_cells(gains[other.ravel()].clip(min=0) ** 2 @ lacks[other.ravel()])[0]
        boxes = covering(cells), covering(other)
        score = float(scores[cells].max())
        if smooth.max() > _OPPOSITE * -smooth[cells].min() > 0 and thing @ there > _ALIKE:
            here, earlier = boxes if has is new else boxes[::-1]
            regions.append(Region(around(here), score, "moved", around(earlier), (*here, *earlier)))
            is_taken |= other
        else:
            regions.append(Region(box := around(boxes[0]), score, kind, box, tuple(boxes[0])))
        is_taken |= cells
    return regions
