"""Changes as the distance between two images' features, which needs no training."""

import numpy as np

from diffjax.detection.regions import regions_of
from diffjax.records import Region

_BLUR = 0.8  # cells; a single distant cell is mostly noise
_DECIDING_CELLS = 8
_LIKENESS = 12.0  # how much more a cell heeds those that look more like it
# A region's cells reach so much of the highest distance, and of a calm cell's, and then some.
_OF_HIGHEST, _OF_CALM, _MARGIN = 0.6, 0.2, 0.07


def distances_of(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Two grids [h, w, C] -> their smoothed cosine distance: 0 if equal, 1 if unrelated."""
    return _blurred(_cosine_distances(before, after))


def distant_regions(before: np.ndarray, after: np.ndarray) -> tuple[float, tuple[Region, ...]]:
    """A score, and the cells that stand out, on the scale of DINOv2's last layer."""
    distances = _cosine_distances(before, after)
    score = float(np.sort(_blurred(distances), None)[-_DECIDING_CELLS:].mean())
    shared = _blurred(_among_like_cells(distances, np.stack([before, after])))
    least = _OF_HIGHEST * shared.max() + _OF_CALM * np.quantile(shared, 0.25) + _MARGIN
    return score, regions_of(shared, shared > least)


def _cosine_distances(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(before, axis=-1) * np.linalg.norm(after, axis=-1)
    cosines = ((before * after).sum(-1) + 1e-6) / (lengths + 1e-6)
    return (1 - cosines).clip(0, 1)


def _blurred(cells: np.ndarray) -> np.ndarray:
    from scipy import ndimage  # which is slow to import

    return ndimage.gaussian_filter(cells, _BLUR)


def _among_like_cells(distances: np.ndarray, grids: np.ndarray) -> np.ndarray:
    """Each cell takes the distances of the others that look like it in both images.

    So a thing is marked as a whole, and a stray cell of a large field is not.
    """
    cells = grids.reshape(2, distances.size, -1)
    cells = cells / (np.linalg.norm(cells, axis=-1, keepdims=True) + 1e-6)
    weights = np.exp(_LIKENESS * (cells @ cells.swapaxes(1, 2)).mean(0))
    np.fill_diagonal(weights, 0)
    return (weights @ distances.ravel() / weights.sum(1)).reshape(distances.shape)
