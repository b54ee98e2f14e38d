"""Clusters of the pixels that differ between two images, as DBSCAN would find them."""

import numpy as np
from PIL import Image
from scipy import ndimage, signal

SIDE = 224
_LEAST_DISTANCE = 30  # in RGB, at which a pixel differs
_REACH, _LEAST_NEIGHBOURS = 20, 9  # DBSCAN's eps and min_samples
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_DISC = (np.hypot.outer(_OFFSETS, _OFFSETS) <= _REACH).astype(np.float32)


def _labels(differs: np.ndarray) -> np.ndarray:
    """A cluster's number for each of its pixels, and else 0.

    On a grid, two core pixels are within reach where discs of half the reach meet. That holds to
    a pixel, and spares DBSCAN its lists of up to 1,257 neighbours for each of 50,000 points.
    """
    neighbours = signal.fftconvolve(differs.astype(np.float32), _DISC, "same")
    core = differs & (neighbours > _LEAST_NEIGHBOURS - 0.5)
    if not core.any():
        return np.zeros(differs.shape, int)
    distances, nearest = ndimage.distance_transform_edt(~core, return_indices=True)
    return ndimage.label(distances <= _REACH / 2)[0][*nearest] * (differs & (distances <= _REACH))


def find_clusters(before: np.ndarray, after: np.ndarray, most: int) -> np.ndarray:
    """[most, 7], the largest first, and then zeros. All are shares of the image.

    A row is a box's left, top, width and height, the cluster's pixels, and their mean x and y.
    """
    one, other = (
        np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR), int)
        for pixels in (before, after)
    )
    labels = _labels(np.square(one - other).sum(-1) >= _LEAST_DISTANCE**2)
    sizes = np.bincount(labels.ravel())[1:]
    clusters = np.zeros((most, 7), np.float32)
    for row, index in zip(clusters, np.argsort(-sizes, kind="stable"), strict=False):
        points = np.argwhere(labels == index + 1)[:, ::-1]
        row[:] = *points.min(0), *np.ptp(points, axis=0) + 1, len(points) / SIDE, *points.mean(0)
    return clusters / SIDE
