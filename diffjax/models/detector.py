"""No captioner at all: the change detector that every run has, with a sentence for each answer."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from diffjax.datasets.sizes import DataSize
from diffjax.models.config import MemorisingConfig
from diffjax.options import Values
from diffjax.records import Weights

CHANGED, UNCHANGED = "something has changed", "no change"


@dataclass(frozen=True)
class DetectorConfig(MemorisingConfig):
    file = "model"  # which stays empty

    def fitted(self, size: DataSize) -> Values:
        return size.detector_size()

    def memorise(
        self, grids: Iterable[tuple[np.ndarray, np.ndarray]], tokens: np.ndarray
    ) -> Weights:
        return {}
