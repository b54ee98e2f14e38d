"""The baseline that learns nothing: a caption of the training pair with the closest features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from diffjax.models.config import MemorisingConfig
from diffjax.records import Weights


def describe(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Grids [B, h, w, C] -> [B, 3C]: the scene, and what rose and fell most anywhere in it.

    Pooling keeps the index small enough to travel with the run.
    """
    change = after - before
    return np.concatenate([before.mean((1, 2)), change.max((1, 2)), change.min((1, 2))], -1)


@dataclass(frozen=True)
class NearestConfig(MemorisingConfig):
    file = "nearest"

    def memorise(
        self, grids: Iterable[tuple[np.ndarray, np.ndarray]], tokens: np.ndarray
    ) -> Weights:
        descriptions = np.concatenate([describe(*both) for both in grids])
        return {"descriptions": descriptions, "tokens": tokens}

    def recall(self, memory: Weights, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        known = memory["descriptions"]
        distances = np.einsum("pc,pc->p", known, known) - 2 * describe(before, after) @ known.T
        return memory["tokens"][distances.argmin(1)]
