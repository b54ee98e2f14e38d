"""DUDA: dual attention over the two images, and a speaker that chooses what to look at."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import EPSILON, Linear, cells_of
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.positions import append_coordinates
from diffjax.models.dynamic_speaker import DynamicSpeakerModel
from diffjax.models.interface import INFERENCE, Context, Encoding, Loss, Scores, Shapes
from diffjax.vocabulary import PAD

if TYPE_CHECKING:
    from diffjax.models.duda.config import DudaConfig

GROUPS = 32


class Duda(DynamicSpeakerModel):
    def __init__(self, config: DudaConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.config = config
        channels = shapes.channels + 2
        self.map_hidden = Linear(2 * channels, config.map_width, rngs)
        self.map_norm = nnx.GroupNorm(
            config.map_width, math.gcd(GROUPS, config.map_width), epsilon=EPSILON, rngs=rngs
        )
        self.map_output = Linear(config.map_width, 1, rngs)
        super().__init__(config, 3, channels, shapes.vocabulary_size, rngs)

    def _attend(self, image: Array, difference: Array, noise: Noise | None) -> Array:
        hidden = self.map_norm(self.map_hidden(jnp.concatenate([image, difference], -1)))
        hidden = jax.nn.relu(dropout(hidden, self.config.dropout, noise))
        return jax.nn.sigmoid(self.map_output(hidden))[..., 0]

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        """The memory is [l_before, l_diff, l_after]; `places` holds the two maps [B, 2, N]."""
        images = [cells_of(append_coordinates(grid)) for grid in (before, after)]
        maps = [self._attend(image, images[1] - images[0], context.noise) for image in images]
        l_before, l_after = (
            jnp.einsum("bn,bnc->bc", *both) for both in zip(maps, images, strict=True)
        )
        places = jnp.stack(maps, 1)
        sparsity = Loss(context.mean(places.sum(-1)), self.config.sparsity_weight)
        memory = jnp.stack([l_before, l_after - l_before, l_after], 1)
        return Encoding(memory, places, losses={"sparsity_loss": sparsity})

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        scores = super().score(encoding, tokens, context)
        if not self.config.entropy_weight:
            return scores
        real, weights = tokens != PAD, scores.attention
        negative_entropy = (weights * jnp.log(weights + 1e-12)).sum(-1)
        value = context.mean(negative_entropy * real) / context.mean(real)
        return replace(scores, losses={"entropy_loss": Loss(value, self.config.entropy_weight)})

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        """Each image's map, weighted by its own share plus half of the difference's."""
        assert encoding.places is not None
        shares = attention[..., ::2] + attention[..., 1:2] / 2
        return shares[..., None] * encoding.places[:, None, None]
