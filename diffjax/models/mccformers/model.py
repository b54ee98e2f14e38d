"""MCCFormers-D: the two images attend to each other, and a decoder reads both."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of, start_as_difference
from diffjax.layers.positions import GridPositions
from diffjax.layers.speaker import Speaker, SpeakerConfig
from diffjax.layers.transformer import BlockConfig, CrossEncoder
from diffjax.models.interface import INFERENCE, Context, Encoding, Shapes
from diffjax.models.spoken import SpeakerModel

if TYPE_CHECKING:
    from diffjax.models.mccformers.config import MccFormersConfig

# Large enough for the few cells that changed to draw attention among hundreds that did not.
_DIFFERENCE_GAIN = 4.0


class MccFormers(SpeakerModel):
    def __init__(self, config: MccFormersConfig, shapes: Shapes, rngs: nnx.Rngs):
        width, hidden = config.width, config.feed_forward
        block = BlockConfig(width, config.attention_heads, hidden, config.dropout, pre_norm=False)
        self.projection = Linear(shapes.channels, width, rngs)
        self.positions = GridPositions(shapes.grid, width, rngs, deviation=0.1)
        self.encoder = CrossEncoder(block, config.encoder_layers, rngs)
        wide = replace(block, width=2 * width, feed_forward=2 * hidden)
        self.speaker = Speaker(
            SpeakerConfig(wide, config.decoder_layers, shapes.vocabulary_size), rngs
        )
        if config.difference_start:
            for layer in self.speaker.decoder.layers:
                start_as_difference(layer.cross_attention.key, _DIFFERENCE_GAIN)
                start_as_difference(layer.cross_attention.value, _DIFFERENCE_GAIN)

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        both = self.projection(jnp.stack([cells_of(before), cells_of(after)], 1))
        both, matching = self.encoder(both + self.positions()[None, None], context.noise)
        return Encoding(jnp.concatenate([both[:, 0], both[:, 1]], -1), matching=matching)
