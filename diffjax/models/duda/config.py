"""The flags and recipes of `duda`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import RecurrentConfig
from diffjax.options import Values, option


@dataclass(frozen=True)
class DudaConfig(RecurrentConfig):
    sparsity_weight: float = option(0.0025, "Weight of the summed attention map.")
    entropy_weight: float = option(0.0, "Bonus for the entropy of the decoder's choice.")

    def recipe(self, preset: str) -> Values:
        published = {"steps": 10_000, "patience": 0, "bicubic": True}
        return super().recipe(preset) | (published if preset == "paper" else {})

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.duda.model import Duda

        return Duda(self, shapes, rngs)
