"""The flags and recipes of `ddla`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.models.config import AttentiveConfig
from diffjax.options import option


@dataclass(frozen=True)
class DdlaConfig(AttentiveConfig):
    makes_proposals = True

    clusters: int = option(12, "The most clusters of differing pixels.", least=1, most=100)

    def proposals(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        from diffjax.models.ddla.clusters import find_clusters

        return find_clusters(before, after, self.clusters)

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.ddla.model import Ddla

        return Ddla(self, shapes, rngs)
