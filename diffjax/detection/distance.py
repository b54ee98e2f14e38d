"""Changes as the distance between two images' features, which needs no training."""

import numpy as np

_BLUR = 0.8  # cells; a single distant cell is mostly noise


def distances_of(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Two grids [h, w, C] -> their smoothed cosine distance: 0 if equal, 1 if unrelated."""
    from scipy import ndimage  # which is slow to import

    lengths = np.linalg.norm(before, axis=-1) * np.linalg.norm(after, axis=-1)
    cosines = ((before * after).sum(-1) + 1e-6) / (lengths + 1e-6)
    return ndimage.gaussian_filter((1 - cosines).clip(0, 1), _BLUR)
