"""Changes as the distance between two images' features, which needs no training."""

import numpy as np

from diffjax.detection.regions import regions_of
from diffjax.records import Region

_BLUR = 0.8  # cells; a single distant cell is mostly noise
_PLAIN_CHANGE = 0.5  # more than seasons do
_CHANGE_IN_STEADY_SCENE = 0.25  # above the usual distance
_STANDING_OUT = 0.15  # of the way from the usual distance to the largest


def distances_of(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Two grids [h, w, C] -> their smoothed cosine distance: 0 if equal, 1 if unrelated."""
    from scipy import ndimage  # which is slow to import

    lengths = np.linalg.norm(before, axis=-1) * np.linalg.norm(after, axis=-1)
    cosines = ((before * after).sum(-1) + 1e-6) / (lengths + 1e-6)
    return ndimage.gaussian_filter((1 - cosines).clip(0, 1), _BLUR)


def distant_regions(distances: np.ndarray) -> tuple[Region, ...]:
    """The cells that stand out, on the scale of DINOv2's last layer."""
    usual = np.median(distances)
    least = min(_PLAIN_CHANGE, usual + _CHANGE_IN_STEADY_SCENE)
    return regions_of(distances, max(least, usual + _STANDING_OUT * (distances.max() - usual)))
