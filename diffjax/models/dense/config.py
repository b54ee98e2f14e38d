"""The flags and recipes of `dense`."""

from dataclasses import dataclass
from typing import Any

from diffjax.datasets.sizes import DataSize
from diffjax.models.config import TransformerConfig
from diffjax.options import Values, option

_EPOCHS = 10


@dataclass(frozen=True)
class DenseConfig(TransformerConfig):
    most_pixels = 308 * 308  # it pays for every cell, but little
    obeys_verdict = True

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

    def fitted(self, size: DataSize) -> Values:
        pixels = min(self.most_pixels, size.backbone_pixels)
        pixels = pixels if size.pairs <= 10_000 else min(pixels, size.affordable_pixels)
        batch_size = 8 if size.pairs <= 5000 else 16 if size.pairs <= 20_000 else 32
        wanted = 150 * round(_EPOCHS * size.pairs / batch_size / 150)
        steps = min(30_000, max(450, wanted))
        return size.image_size(pixels, 3) | {
            "steps": steps,
            # A few false alarms sway CIDEr more than better wording does, so it would pick an
            # early, timid model. Only tiny data is seen so often that stopping early can pay.
            "eval_every": steps // 3 if steps > wanted else steps,
            "checkpoint_every": min(1000, steps // 3),
            "batch_size": batch_size,
            "captions_per_pair": size.captions_per_pair(5),
            "visits_per_epoch": 1,
            "group_by_length": False,  # which would sort unchanged pairs into batches of their own
        }

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.dense.model import Dense

        return Dense(self, shapes, rngs)
