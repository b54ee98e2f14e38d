"""Centring, scaling and whitening of features, by statistics of the training split."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

Features = TypeVar("Features", bound=Any)  # NumPy's arrays or JAX's
Normaliser = dict[str, np.ndarray]
"""`mean` [C], and `scale`: a factor for each channel [C], or a whitening matrix [C, C]."""

# As a share of the mean variance; keeps nearly dead channels from being blown up.
_VARIANCE_FLOOR = 0.01


def fit_normaliser(kind: str, grids: Iterable[np.ndarray], channels: int) -> Normaliser:
    if kind == "none":
        return {"mean": np.zeros(channels, np.float32), "scale": np.ones(channels, np.float32)}
    count, total, products = 0, np.zeros(channels), np.zeros(())
    for grid in grids:
        cells = grid.reshape(-1, channels).astype(np.float64)
        count, total = count + len(cells), total + cells.sum(0)
        products = products + (np.square(cells).sum(0) if kind == "standard" else cells.T @ cells)
    mean = total / count
    if kind == "standard":
        variances = products / count - mean**2
    else:
        variances, axes = np.linalg.eigh(products / count - np.outer(mean, mean))
    variances = np.maximum(variances, 0)
    scale = (variances + _VARIANCE_FLOOR * variances.mean() + 1e-8) ** -0.5
    if kind != "standard":
        scale = axes * scale if kind == "pca" else (axes * scale) @ axes.T
    return {"mean": mean.astype(np.float32), "scale": np.ascontiguousarray(scale, np.float32)}


def normalise(normaliser: Normaliser, features: Features) -> Features:
    """[batch, height, width, C] in any precision -> the same in float32."""
    centred = features.astype(np.float32) - normaliser["mean"][None, None, None]
    scale = normaliser["scale"]
    return centred * scale[None, None, None] if scale.ndim == 1 else centred @ scale
