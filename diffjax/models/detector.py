"""No captioner at all: the change detector that every run has, with a sentence for each answer."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from diffjax.models.config import MemorisingConfig
from diffjax.records import Weights

CHANGED, UNCHANGED = "something has changed", "no change"


@dataclass(frozen=True)
class DetectorConfig(MemorisingConfig):
    file = "model"  # which stays empty
    most_pixels = 480 * 360  # as for the default model, which can then use the same features

    def memorise(
        self, grids: Iterable[tuple[np.ndarray, np.ndarray]], tokens: np.ndarray
    ) -> Weights:
        return {}
