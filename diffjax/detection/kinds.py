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
    found: list[tuple[Region, np.ndarray]] = []
    has_moved = np.zeros(labels.shape, bool)
    for cells in changes:
        if has_moved[cells].any() or len(found) == MOST_REGIONS:
            continue
        own = cells.ravel()
        weights = distances[own].clip(min=1e-6) * scores[cells] ** 2 + 1e-9
        if is_normalised:
            was, now = (weights * np.square(x[cells]).sum(1) ** 2 for x in (before, after))
        else:
            was, now = (weights * (1 - (x[own] @ ground.T).max(1, initial=0)) for x in (old, new))
        has_come, score, box = now.sum() > was.sum(), float(scores[cells].max()), covering(cells)
        strange, has, lacks = (now, new, old) if has_come else (was, old, new)
        thing = unit_cells(strange @ has[own])[0]
        other = _other_end(thing, cells, has, lacks, may_hold & ~has_moved | cells)
        if other is None:
            is_in_both = abs(now.sum() - was.sum()) <= _BOTH * strange.sum()
            kind = "altered" if is_in_both else "added" if has_come else "removed"
            found.append((Region(around(box), score, kind, around(box), tuple(box)), cells))
            continue
        score = max([score, *(region.score for region, its in found if (its & other).any())])
        found = [(region, its) for region, its in found if not (its & other).any()]
        here, earlier = (box, covering(other)) if has_come else (covering(other), box)
        found.append(
            (Region(around(here), score, "moved", around(earlier), (*here, *earlier)), cells)
        )
        has_moved |= cells | other
    return [region for region, _ in found]


def _other_end(
    thing: np.ndarray, cells: np.ndarray, has: np.ndarray, lacks: np.ndarray, may_hold: np.ndarray
) -> np.ndarray | None:
    """Where the image that lacks the thing at its cells has it instead, if anywhere."""
    from scipy import ndimage

    gains = (lacks - has) @ thing
    smooth = ndimage.gaussian_filter(gains.reshape(cells.shape), _BLUR) * may_hold
    if not smooth.max() > _OPPOSITE * -smooth[cells].min() > 0:
        return None
    places = ndimage.label(smooth > smooth.max() / 2)[0]
    other = places == places.flat[smooth.argmax()]
    there = unit_cells(gains[other.ravel()].clip(min=0) ** 2 @ lacks[other.ravel()])[0]
    return other if thing @ there > _ALIKE else None
