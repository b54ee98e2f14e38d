"""The baseline that learns nothing: a caption of the training pair with the closest features."""

from dataclasses import dataclass

import numpy as np


def describe(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Grids [B, h, w, C] -> [B, 3C]: the scene, and what rose and fell most anywhere in it.

    Pooling keeps the index small enough to travel with the run.
    """
    change = after - before
    return np.concatenate([before.mean((1, 2)), change.max((1, 2)), change.min((1, 2))], -1)


@dataclass(frozen=True)
class NearestIndex:
    descriptions: np.ndarray  # [pairs, 3C], float32
    tokens: np.ndarray  # [pairs, T]: one caption for each

    def look_up(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        known = self.descriptions
        distances = np.einsum("pc,pc->p", known, known) - 2 * describe(before, after) @ known.T
        return self.tokens[distances.argmin(1)]
