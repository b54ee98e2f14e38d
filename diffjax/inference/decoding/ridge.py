"""A ridge regression from a change's summary, along the summary's main directions."""

from collections.abc import Sequence

import numpy as np

from diffjax.records import Weights

_MOST_DIRECTIONS = 128


def fit_ridge(
    parts: Sequence[np.ndarray], weights: Sequence[float], targets: np.ndarray, ridge: float
) -> Weights:
    """To `targets` [pairs, N], from `parts` [pairs, any size] that count by their weights."""
    scales = (
        np.full(part.shape[1], np.sqrt(weight / sum(weights) / (part.var(0).sum() + 1e-9)))
        for part, weight in zip(parts, weights, strict=True)
    )
    scale, joined, mean = np.concatenate(list(scales)), np.concatenate(parts, 1), targets.mean(0)
    left, spreads, directions = np.linalg.svd(
        (joined - joined.mean(0)) * scale, full_matrices=False
    )
    kept = slice(_MOST_DIRECTIONS)
    shrunk = (spreads / (spreads**2 + ridge))[kept, None] * left.T[kept]
    fitted = {
        "centre": joined.mean(0),
        "directions": (directions[kept] * scale).T,
        "slopes": shrunk @ (targets - mean),
        "offsets": mean,
    }
    return {name: array.astype(np.float32) for name, array in fitted.items()}


def predicted(fitted: Weights, parts: Sequence[np.ndarray]) -> np.ndarray:
    """The targets of one pair."""
    along = (np.concatenate(parts) - fitted["centre"]) @ fitted["directions"]
    return along @ fitted["slopes"] + fitted["offsets"]
