"""The flags and recipes of `dense`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import TransformerConfig
from diffjax.options import Values, option


@dataclass(frozen=True)
class DenseConfig(TransformerConfig):
    most_pixels = 308 * 308  # it pays for every cell, but little

    regions: int = option(8, "Visual words along the grid's longer side, at most.", least=1)
    change_weight: float = option(
        0.5, "Weight of the loss on whether anything changed.", least=1e-6
    )
    difference_attention: bool = option(False, "Use difference attention.")

    def recipe(self, preset: str) -> Values:
        if preset == "paper":
            return super().recipe(preset)
        decoding = {"decode": "consensus", "samples": 256, "sample_temperature": 1.0}
        return {"learning_rate": 1.5e-3, **decoding}

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.dense.model import Dense

        return Dense(self, shapes, rngs)
