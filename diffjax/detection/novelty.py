"""Novelty: how far an image lies from the training images, as the Mahalanobis distance.

Only a mean and some directions are kept, so a shared run holds nothing of any one image.
"""

import numpy as np

from diffjax.records import Weights

_MOST_DIRECTIONS = 128
_FOLDS = 5
_FAMILIAR_SHARE = 0.98  # of held-out pairs
_MARGIN = 1.1


def summaries_of(grids: np.ndarray) -> np.ndarray:
    """Normalised grids [B, h, w, C] -> [B, 2C]: each channel's mean and deviation."""
    return np.concatenate([grids.mean((1, 2)), grids.std((1, 2))], -1)


def _principal_axes(offsets: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The variances along all axes, largest first, and the first `count` axes; faster than SVD."""
    is_wide = len(offsets) < offsets.shape[1]
    squares, vectors = np.linalg.eigh(offsets @ offsets.T if is_wide else offsets.T @ offsets)
    vectors = vectors[:, ::-1][:, :count]
    axes = np.linalg.qr(offsets.T @ vectors)[0] if is_wide else vectors
    return squares[::-1].clip(min=0) / len(offsets), np.ascontiguousarray(axes.T)


def _fit_cloud(summaries: np.ndarray) -> Weights:
    centre = summaries.mean(0)
    kept = min(_MOST_DIRECTIONS, len(summaries) // 4)
    variances, directions = _principal_axes(summaries - centre, kept)
    rest = variances[kept:].sum() / max(1, summaries.shape[1] - kept) + 1e-6
    return {
        "centre": centre,
        "directions": directions,
        "variances": np.append(variances[:kept] + rest, rest).astype(np.float32),
    }


def novelty(cloud: Weights, summaries: np.ndarray) -> np.ndarray:
    """[..., 2C] -> [...]."""
    offsets = summaries - cloud["centre"]
    along = np.square(offsets @ cloud["directions"].T)
    beside = (np.square(offsets).sum(-1) - along.sum(-1)).clip(min=0)
    return np.sqrt((np.concatenate([along, beside[..., None]], -1) / cloud["variances"]).mean(-1))


def fit_novelty(train: np.ndarray, val: np.ndarray) -> Weights:
    """Each is [pairs, 2, 2C]. A pair is as novel as its more novel image.

    The limit lets nearly all validation pairs pass. As those may be few, it also lets training
    pairs pass when they are held out.
    """
    width = train.shape[-1]
    cloud = _fit_cloud(train.reshape(-1, width))
    held_out = [novelty(cloud, val).max(-1)]
    if len(train) >= _FOLDS:
        folds = np.arange(len(train)) % _FOLDS
        others = (_fit_cloud(train[folds != k].reshape(-1, width)) for k in range(_FOLDS))
        scores = [novelty(other, train[folds == k]).max(-1) for k, other in enumerate(others)]
        held_out.append(np.concatenate(scores))
    limit = _MARGIN * max(np.quantile(scores, _FAMILIAR_SHARE) for scores in held_out)
    return cloud | {"limit": np.array(limit, np.float32)}
