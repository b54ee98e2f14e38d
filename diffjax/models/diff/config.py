"""The flags and recipes of `diff`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from diffjax.models.config import DEEPEST, TransformerConfig
from diffjax.options import Values, option


@dataclass(frozen=True)
class DiffConfig(TransformerConfig):
    keys: ClassVar[Literal["difference", "self", "none"]] = "difference"

    heads: int = option(2, "H, the images on the way from before to after.", least=2, most=DEEPEST)
    scale_attention: bool = option(True, "Divide the attention's logits by sqrt(d_k).")
    scale_visual_words: bool = option(False, "Multiply the visual words by sqrt(width).")

    def recipe(self, preset: str) -> Values:
        if preset != "paper":
            return {"heads": 8, "learning_rate": 5e-4}
        return super().recipe(preset) | {
            "stage": 4,
            "pool": 14,
            "heads": 8,
            "encoder_layers": 6,
            "decoder_layers": 6,
            "scale_attention": False,
            "scale_visual_words": True,
            "batch_size": 16 if self.heads == 2 else 8,
            "beta2": 0.98,
            "epsilon": 1e-9,
            "label_smoothing": 0.1,
            "visits_per_epoch": 9,
            "beam_size": 5,
        }

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.diff.model import DiffTransformer

        return DiffTransformer(self, shapes, rngs)


class SelfAttentionConfig(DiffConfig):
    keys = "self"


class NoAttentionConfig(DiffConfig):
    keys = "none"
