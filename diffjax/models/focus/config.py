"""The flags and recipes of `focus`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import DEEPEST, TransformerConfig
from diffjax.options import Values, option


@dataclass(frozen=True)
class FocusConfig(TransformerConfig):
    most_pixels = 480 * 360  # it pays only for the cells that it keeps

    cells: int = option(40, "How many cells become visual words.", least=1)
    heads: int = option(2, "H, the images on the way from before to after.", least=2, most=DEEPEST)
    difference_attention: bool = option(True, "Use difference attention.")
    match: bool = option(True, "Match the two images' cells, for a moving camera.")

    def recipe(self, preset: str) -> Values:
        return super().recipe(preset) if preset == "paper" else {"learning_rate": 1.5e-3}

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.focus.model import Focus

        return Focus(self, shapes, rngs)
