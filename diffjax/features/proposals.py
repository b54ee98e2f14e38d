"""A model's proposals for a pair of images, as they are made and as the cache knows them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.features.spec import FeatureSpec
from diffjax.models.config import ModelConfig
from diffjax.options import Values, values_of


@dataclass(frozen=True)
class Proposer:
    name: str
    model: ModelConfig
    spec: FeatureSpec

    def __call__(self, before: Any, after: Any) -> np.ndarray:
        read = self.spec.picture if self.model.proposes_at_full_size else self.spec.read
        return self.model.proposals(np.asarray(read(before)), np.asarray(read(after)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.model.proposal_recipe()["shape"]

    def description(self) -> Values:
        is_whole = self.model.proposes_at_full_size
        read = values_of(self.spec.levels) if is_whole else self.spec.description()
        return read | {"backbone": self.name} | self.model.proposal_recipe()
