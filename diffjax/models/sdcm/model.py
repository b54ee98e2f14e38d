"""After SDCM and FCC: attention over a weighted L1 distance between Siamese encodings.

The distance has no sign, so a thing that appears reads exactly as one that disappears.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of
from diffjax.layers.noise import dropout
from diffjax.layers.positions import GridPositions
from diffjax.models.attentive_speaker import AttentiveSpeakerModel
from diffjax.models.interface import INFERENCE, Context, Encoding, Shapes, on_both_images

if TYPE_CHECKING:
    from diffjax.models.sdcm.config import SdcmConfig


class Sdcm(AttentiveSpeakerModel):
    def __init__(self, config: SdcmConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.parts, width = config.enlargement**2, config.width
        # A transposed convolution whose stride is its size gives each cell's parts in one product.
        self.projection = Linear(shapes.channels, self.parts * width, rngs)
        self.alpha = nnx.Param(jnp.ones(width))
        self.positions = GridPositions(shapes.grid, width, rngs, deviation=0.1)
        super().__init__(config, shapes.vocabulary_size, rngs)

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        """The memory holds the parts of the first cell, then those of the second, and so on."""
        one, other = (jax.nn.relu(self.projection(cells_of(grid))) for grid in (before, after))
        distance = jnp.abs(one - other).reshape(len(one), -1, len(self.alpha))
        positions = jnp.repeat(self.positions(), self.parts, axis=0)
        memory = self.alpha[...][None, None] * distance + positions[None]
        return Encoding(dropout(memory, self.dropout_rate, context.noise))

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        return on_both_images(attention.reshape(*attention.shape[:-1], -1, self.parts).sum(-1))
