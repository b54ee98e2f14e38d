"""The flags and recipes of `mccformers`."""

from dataclasses import dataclass
from typing import Any

from diffjax.models.config import TransformerConfig
from diffjax.options import Values, option


@dataclass(frozen=True)
class MccFormersConfig(TransformerConfig):
    """The sizes are the encoder's; the decoder is twice as wide."""

    difference_start: bool = option(
        False, "Initialise the weights that join the two images as a subtraction."
    )

    def recipe(self, preset: str) -> Values:
        if preset != "paper":
            return {"width": 64, "feed_forward": 128, "attention_heads": 2}
        return super().recipe(preset) | {"batch_size": 64, "attention_heads": 4, "dropout": 0.5}

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.mccformers.model import MccFormers

        return MccFormers(self, shapes, rngs)
