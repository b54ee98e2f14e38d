"""A model from outside diffjax: a gate lets through the cells that changed.

From this folder:

    diffjax train --data=pairs.csv --workdir=RUN --model=own_model:Config --gate_bias=2
    diffjax caption --workdir=RUN --trust_code before.png after.png
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

import diffjax
from diffjax.layers.basic import Linear, cells_of
from diffjax.layers.positions import GridPositions
from diffjax.layers.speaker import Speaker, SpeakerConfig
from diffjax.layers.transformer import BlockConfig
from diffjax.models.interface import INFERENCE, Context, Encoding, Loss, Shapes
from diffjax.models.spoken import SpeakerModel


@dataclass(frozen=True)
class Config(diffjax.ModelConfig):
    """Each field is a flag, and is saved in the run's config.json."""

    width: int = 64
    dropout: float = 0.1
    gate_bias: float = diffjax.option(0.0, "How open the gate starts.", least=-10, most=10)

    def build(self, shapes: Shapes, rngs: nnx.Rngs) -> "GatedDifference":
        return GatedDifference(self, shapes, rngs)

    def recipe(self, preset: str) -> dict[str, Any]:
        return {"learning_rate": 2e-3}


class GatedDifference(SpeakerModel):
    """`SpeakerModel` supplies the decoding, given `speaker` and `encode`."""

    def __init__(self, config: Config, shapes: Shapes, rngs: nnx.Rngs):
        self.gate_bias = config.gate_bias
        self.project = Linear(shapes.channels, config.width, rngs)
        self.gate = Linear(config.width, 1, rngs)
        self.join = Linear(2 * config.width, config.width, rngs)
        self.dropout = nnx.Dropout(config.dropout, rngs=rngs)
        self.positions = GridPositions(shapes.grid, config.width, rngs, deviation=0.1)
        block = BlockConfig(config.width, 2, 2 * config.width, config.dropout, pre_norm=True)
        self.speaker = Speaker(SpeakerConfig(block, 2, shapes.vocabulary_size), rngs)

    def encode(self, before: jax.Array, after: jax.Array, context: Context = INFERENCE) -> Encoding:
        """Two grids [batch, rows, columns, channels] -> the memory that the decoder reads."""
        before, after = (self.project(cells_of(grid)) for grid in (before, after))
        gate = jax.nn.sigmoid(self.gate(jnp.abs(after - before)) + self.gate_bias)
        cells = self.dropout(self.join(jnp.concatenate([after, after - before], -1)))
        # `context.mean` is over the whole batch, however many devices share it.
        losses = {"gate_loss": Loss(context.mean(gate), weight=0.01)}
        return Encoding(gate * cells + self.positions()[None], losses=losses)
