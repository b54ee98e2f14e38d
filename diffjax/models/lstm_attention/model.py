"""An LSTM with additive attention over the cells of both images, side by side."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of
from diffjax.layers.noise import dropout
from diffjax.layers.positions import GridPositions
from diffjax.models.attentive_speaker import AttentiveSpeakerModel
from diffjax.models.config import AttentiveConfig
from diffjax.models.interface import INFERENCE, Context, Encoding, Shapes


class LstmAttention(AttentiveSpeakerModel):
    def __init__(self, config: AttentiveConfig, shapes: Shapes, rngs: nnx.Rngs):
        width, (rows, columns) = config.width, shapes.grid
        self.projection = Linear(shapes.channels, width, rngs)
        self.positions = GridPositions((2 * rows, columns), width, rngs, deviation=0.1)
        super().__init__(config, shapes.vocabulary_size, rngs)

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        cells = jnp.concatenate([cells_of(before), cells_of(after)], 1)
        memory = jax.nn.relu(self.projection(cells) + self.positions()[None])
        return Encoding(dropout(memory, self.dropout_rate, context.noise))

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        return attention.reshape(*attention.shape[:-1], 2, -1)
