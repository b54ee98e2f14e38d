"""What each proposal shows, and where: a visual word, and evidence for the words of a caption."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, binary_cross_entropy, layer_norm
from diffjax.layers.draws import normal
from diffjax.layers.noise import Noise, dropout
from diffjax.models.closeup.proposals import CROP, MEASURES

if TYPE_CHECKING:
    from diffjax.models.closeup.config import CloseupConfig

_SEEN = 32  # of a crop's pixels a side
_LOOK = 96  # the width of what the network sees in it
_EDGE = 0.004  # of the image: how softly one part passes into the next
_RARE = -4.0  # most words are in no given caption
_QUICKLY = 30  # Adam moves a weight by about 1 in a whole run, and a word's usual logit must go far


def place_code(centres: Array, counts: Sequence[int]) -> Array:
    """[..., 2] in shares of the image -> in which ninth and in which strips each lies."""

    def parts(x: Array, count: int) -> Array:
        edges = np.r_[-1, np.arange(1, count) / count, 2].astype(np.float32)
        past = jax.nn.sigmoid((x[..., None] - jnp.expand_dims(edges, range(x.ndim))) / _EDGE)
        return past[..., :-1] - past[..., 1:]

    x, y = (centres[..., axis].astype(jnp.float32) for axis in (0, 1))
    ninths = (parts(y, 3)[..., None] * parts(x, 3)[..., None, :]).reshape(*x.shape, -1)
    strips = [parts(axis, count) for count in counts for axis in (x, y)]
    return jnp.concatenate([2 * ninths, *strips, 2 * centres - 1], -1).astype(centres.dtype)


def _turned(crops: Array, corners: Array, flips: Array) -> Array:
    """Views [V, _SEEN, _SEEN, C] of crops [N, CROP, CROP, C], in one gather, V / N of each.

    Each is cut at its corner, and then mirrored and transposed as its three `flips` say.
    """
    steps = np.arange(_SEEN)[None, None]
    lines = corners[..., None] + jnp.where(flips[:, :2, None], _SEEN - 1 - steps, steps)
    places = CROP * lines[:, 0, :, None] + lines[:, 1, None]
    places = jnp.where(flips[:, 2, None, None], places.swapaxes(1, 2), places)
    owners = np.arange(len(flips))[:, None, None] * len(crops) // len(flips)
    pixels = jax.lax.optimization_barrier(
        (crops.reshape(-1, crops.shape[-1]), owners * CROP**2 + places)
    )
    return pixels[0].at[pixels[1]].get(mode="promise_in_bounds")


class CropNetwork(nnx.Module):
    """Blind to direction, so that few examples go far; the measures tell upright from lying."""

    def __init__(self, rngs: nnx.Rngs):
        def small(key: Array, shape: Any, dtype: Any) -> Array:
            """Small before a norm, weights learn faster: the crops get few steps too."""
            return normal(key, shape, dtype, deviation=math.sqrt(0.02 / math.prod(shape[:-1])))

        conv = functools.partial(nnx.Conv, strides=2, padding="VALID", kernel_init=small, rngs=rngs)
        self.first, self.second = conv(6, 24, (4, 4)), conv(24, 48, (3, 3))
        self.third = nnx.Linear(7 * 7 * 48, _LOOK, kernel_init=small, rngs=rngs)
        self.norms = nnx.List([layer_norm(size, rngs) for size in (24, 48, _LOOK)])

    def __call__(self, crops: Array, noise: Noise | None) -> Array:
        """[N, CROP, CROP, 6] -> [N, _LOOK]. Outside training, the mean of all 8 turns."""
        count, slack = len(crops), CROP - _SEEN
        if noise is None:
            flips = jnp.tile(np.array(list(np.ndindex(2, 2, 2)), bool), (count, 1))
            corners = jnp.full((len(flips), 2), slack // 2)
        else:
            corners = noise.keep((count, 2, slack), 0.5).sum(-1)
            flips = noise.keep((count, 3), 0.5)
        before, after = jnp.split(crops, 2, -1)
        x = _turned(jnp.concatenate([before - after, before + after], -1), corners, flips)
        x = jax.nn.relu(self.norms[0](self.first(x)))
        x = jax.nn.relu(self.norms[1](self.second(x)))
        x = jax.nn.relu(self.norms[2](self.third(x.reshape(len(x), -1))))
        return x.reshape(count, -1, _LOOK).mean(1)


class Closeups(NamedTuple):
    words: Array  # [B, P, width]
    centres: Array  # [B, P, 2]
    reality: Array  # [B, P]: the logit that a caption would mention it
    evidence: Array  # [B, P, V]: if so, the logit that it would use each word


class CloseupReader(nnx.Module):
    def __init__(self, config: "CloseupConfig", words: int, rngs: nnx.Rngs):
        self.dropout_rate, self.strips = config.dropout, config.strips
        seen, width = _LOOK + MEASURES - 4, config.width
        placed = seen + 3 * 3 + 2 * sum(config.strips) + 2
        self.network = CropNetwork(rngs)
        self.reality = Linear(seen, 1, rngs)
        self.evidence = Linear(placed, words, rngs)
        self.evidence.kernel[...] *= 0.1
        self.anyway = nnx.Param(jnp.zeros((2, words)))
        self.to_word = Linear(placed, width, rngs)
        self.order = Linear(5, width, rngs)

    def __call__(self, proposals: Array, embeddings: Array, noise: Noise | None) -> Closeups:
        """`embeddings` [V, width] are the decoder's, in which a close-up names its own words."""
        centres, is_found = proposals[..., :2], proposals[..., 2] > 0
        looks = self.network(proposals[..., MEASURES:].reshape(-1, CROP, CROP, 6), noise)
        looks = dropout(looks.reshape(*is_found.shape, -1), self.dropout_rate, noise)
        seen = jnp.concatenate([looks, 2 * proposals[..., 4:MEASURES]], -1)
        reality = jnp.where(is_found, self.reality(seen)[..., 0], -20)
        placed = jnp.concatenate([seen, 2 * place_code(centres, self.strips)], -1)
        evidence = 3 * self.evidence(placed) + _RARE

        real = jax.lax.stop_gradient(jax.nn.sigmoid(reality))
        named = jax.lax.stop_gradient(jax.nn.sigmoid(evidence)) @ embeddings
        # How many others lie left, above, right and below, for the order in which they are told.
        offsets = centres[:, None] - centres[:, :, None]
        sides = jnp.concatenate([offsets < 0, offsets > 0], -1)
        order = jnp.concatenate([(sides * real[:, None, :, None]).sum(2), real[..., None]], -1)
        words = 0.3 * self.to_word(placed) + 8 * named + 3 * self.order(order)
        return Closeups(words * real[..., None], centres, reality, evidence)

    def unsaid(self, closeups: Closeups, changed: Array) -> Array:
        """[B, V]: the log probability that a pair's captions lack each word.

        A word is used if any real close-up calls for it, or else `anyway`. So no caption needs
        to say which of its words belong to which place.
        """
        reality, evidence = (x.astype(jnp.float32) for x in (closeups.reality, closeups.evidence))
        anyway = _QUICKLY * self.anyway[...].astype(jnp.float32)[changed.astype(int)] + _RARE
        chances = jax.nn.sigmoid(reality)[..., None] * jax.nn.sigmoid(evidence)
        return jnp.log1p(-0.999 * chances).sum(1) + jax.nn.log_sigmoid(-anyway) - 1e-4

    def word_losses(self, closeups: Closeups, said: Array, changed: Array) -> Array:
        """[B], from which words [B, V] each pair's captions use."""
        unsaid = self.unsaid(closeups, changed)
        words = -jnp.where(said, jnp.log(-jnp.expm1(unsaid)), unsaid).sum(-1)
        return words + 3 * binary_cross_entropy(
            closeups.reality.max(-1).astype(jnp.float32), changed
        )
