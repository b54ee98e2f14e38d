"""DUDA: dual attention over the two images, and a speaker that chooses what to look at."""

import math

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import EPSILON, Linear, cells_of, embedding, softmax
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.positions import append_coordinates
from diffjax.layers.recurrent import LSTMCell, LSTMState, unroll
from diffjax.models.duda.config import DudaConfig
from diffjax.models.interface import INFERENCE, Context, Encoding, Loss, Scores, Shapes
from diffjax.vocabulary import PAD

GROUPS = 32
Cache = tuple[LSTMState, LSTMState]
Shared = tuple[Array, Array]


class Duda(nnx.Module):
    couples_pairs = False

    def __init__(self, config: DudaConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.config = config
        channels, width = shapes.channels + 2, config.width
        self.map_hidden = Linear(2 * channels, config.map_width, rngs)
        self.map_norm = nnx.GroupNorm(
            config.map_width, math.gcd(GROUPS, config.map_width), epsilon=EPSILON, rngs=rngs
        )
        self.map_output = Linear(config.map_width, 1, rngs)
        self.embedding = embedding(shapes.vocabulary_size, config.word_width, 1.0, rngs)
        self.summary = Linear(3 * channels, width, rngs)
        self.chooser = LSTMCell(2 * width, width, rngs)
        self.choice = Linear(width, 3, rngs)
        self.talker = LSTMCell(config.word_width + channels, width, rngs)
        self.output = Linear(width, shapes.vocabulary_size, rngs)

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

    def start(
        self, encoding: Encoding, captions: int, length: int, noise: Noise | None = None
    ) -> tuple[Shared, Cache]:
        memory = encoding.memory
        summary = jax.nn.relu(self.summary(memory.reshape(len(memory), 1, -1)))
        summary = dropout(jnp.repeat(summary, captions, 1), self.config.dropout, noise)
        empty = self.talker.empty_state(len(memory), captions)
        return (memory, summary), (empty, empty)

    def _advance(
        self, shared: Shared, cache: Cache, word: Array
    ) -> tuple[Cache, tuple[Array, Array]]:
        (memory, summary), (choosing, talking) = shared, cache
        choosing = self.chooser(jnp.concatenate([summary, talking.output], -1), choosing)
        weights = softmax(self.choice(choosing.output))
        talking = self.talker(jnp.concatenate([word, weights @ memory], -1), talking)
        return (choosing, talking), (talking.output, weights)

    def step(
        self, shared: Shared, cache: Cache, tokens: Array, position: Array
    ) -> tuple[Array, Cache]:
        cache, (hidden, _) = self._advance(shared, cache, jax.nn.relu(self.embedding(tokens)))
        return self.output(hidden), cache

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        rate, noise = self.config.dropout, context.noise
        shared, cache = self.start(encoding, tokens.shape[1], tokens.shape[2], noise)
        words = dropout(jax.nn.relu(self.embedding(tokens)), rate, noise)
        hidden, weights = unroll(lambda *now: self._advance(shared, *now), cache, words)
        losses = {}
        if self.config.entropy_weight:
            real = tokens != PAD
            negative_entropy = (weights * jnp.log(weights + 1e-12)).sum(-1)
            value = context.mean(negative_entropy * real) / context.mean(real)
            losses["entropy_loss"] = Loss(value, self.config.entropy_weight)
        return Scores(self.output(dropout(hidden, rate, noise)), weights, losses)

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        """Each image's map, weighted by its own share plus half of the difference's."""
        assert encoding.places is not None
        shares = attention[..., ::2] + attention[..., 1:2] / 2
        return shares[..., None] * encoding.places[:, None, None]
