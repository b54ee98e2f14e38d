"""The flags and recipes of `dirl`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import WIDEST, TransformerConfig
from diffjax.options import Values, option


@dataclass(frozen=True)
class DirlConfig(TransformerConfig):
    word_width: int = option(64, "The size of a word's embedding.", least=1, most=WIDEST)
    dirl_weight: float = option(0.03, "Weight of the DIRL loss; 0 leaves it out.")
    ccr_weight: float = option(0.05, "Weight of the CCR loss; 0 leaves it out.")
    alpha: float = option(0.003, "Weight of the correlations between different channels.")
    temperature: float = option(0.5, "CCR's temperature.", least=1e-6)
    mlp: bool = option(True, "Apply the DIRL loss after an MLP.")
    coordinates: bool = option(False, "Append two coordinate channels.")
    input_norms: bool = option(True, "LayerNorm on the memory and the word embeddings.")
    xavier_words: bool = option(False, "Word embeddings start Xavier uniform, not normal.")
    difference_start: bool = option(
        False, "Initialise the weights that join the two images as a subtraction."
    )

    def recipe(self, preset: str) -> Values:
        """For "paper", the authors' for CLEVR-DC, with its rate cut at the same shares."""
        if preset != "paper":
            return {"width": 96, "feed_forward": 192}
        return super().recipe(preset) | {
            "word_width": 300,
            "xavier_words": True,
            "bicubic": True,
            "schedule": "shares",
            "batch_size": 128,
            "learning_rate": 2e-4,
            "steps": 13_000,
            "patience": 0,
        }

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.dirl.model import Dirl

        return Dirl(self, shapes, rngs)
