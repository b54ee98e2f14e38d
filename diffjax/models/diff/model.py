"""The difference-attention transformer, and its self-attention and no-attention baselines."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of
from diffjax.layers.difference_attention import DifferenceAttention
from diffjax.layers.noise import dropout
from diffjax.layers.positions import add_sinusoids
from diffjax.layers.transformer import TransformerEncoder
from diffjax.models.interface import INFERENCE, Context, Encoding, Shapes
from diffjax.models.spoken import SpeakerModel, block_of, tied_speaker

if TYPE_CHECKING:
    from diffjax.models.diff.config import DiffConfig


class DiffTransformer(SpeakerModel):
    def __init__(self, config: DiffConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.config = config
        self.attention = DifferenceAttention(
            shapes.channels,
            config.heads,
            keys=config.keys,
            scaled=config.scale_attention,
            rngs=rngs,
        )
        cells = shapes.grid[0] * shapes.grid[1]
        self.to_word = Linear(cells * shapes.channels, config.width, rngs)
        self.encoder = TransformerEncoder(block_of(config), config.encoder_layers, rngs)
        self.speaker = tied_speaker(config, shapes, rngs)

    def visual_words(self, attended: Array) -> Array:
        """Equation 6: h [B, H, N, C] -> V [B, H, width]."""
        return self.to_word(attended.reshape(*attended.shape[:2], -1))

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        attended, weights = self.attention(cells_of(before), cells_of(after))
        words = self.visual_words(attended)
        if self.config.scale_visual_words:
            words = words * self.config.width**0.5
        words = dropout(add_sinusoids(words), self.config.dropout, context.noise)
        memory = self.encoder(words, noise=context.noise)
        if weights is None:
            # Without attention, a visual word weighs all cells alike.
            cells = attended.shape[2]
            return Encoding(memory, jnp.full(attended.shape[:3], 1 / cells, memory.dtype))
        heads = weights.mean(2)
        return Encoding(memory, places=heads, heads=heads)
