"""The comparison of two images, as tokens that the language model reads beside their pictures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, embedding
from diffjax.layers.difference_attention import DifferenceAttention
from diffjax.layers.noise import Noise, dropout
from diffjax.models.vlm.subjects import MEASURES

if TYPE_CHECKING:
    from diffjax.models.vlm.config import VlmConfig

_LIKENESSES = 4
_TOKEN_SIZE = 0.3  # at the start; about that of a word's embedding
_ATTENTION_DROPOUT = 0.5  # or its tokens would soon know each training pair by its looks


def _unit(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.square(x).sum(-1, keepdims=True) + 1e-6)


def likenesses(before: Array, after: Array) -> Array:
    """Tokens [B, N, C] twice -> [B, 4]: whether they show the same, in place or anywhere."""
    before, after = (x.astype(jnp.float32) for x in (before, after))
    wholes = (_unit(before.mean(1)) * _unit(after.mean(1))).sum(-1)
    cosines = jnp.einsum("bnc,bmc->bnm", _unit(before), _unit(after))
    in_place = jnp.einsum("bnn->b", cosines) / cosines.shape[1]
    return jnp.stack([wholes, in_place, cosines.max(1).mean(1), cosines.max(2).mean(1)], 1) * 8 - 6


class DifferenceTokens(nnx.Module):
    def __init__(self, config: VlmConfig, channels: int, rngs: nnx.Rngs):
        width, self.count, self.dropout = config.width, config.difference_tokens, config.dropout
        self.narrow = Linear(channels, width, rngs)
        self.attention = DifferenceAttention(width, 2, scaled=True, rngs=rngs)
        self.attended = Linear(2 * width, width, rngs)
        self.measured = Linear(MEASURES + _LIKENESSES, width, rngs)
        self.verdict = embedding(2, width, 1.0, rngs)
        self.tokens = Linear(width, self.count * channels, rngs)
        self.shortcut = nnx.Param(jnp.zeros((width, channels)))

    def __call__(
        self, before: Array, after: Array, measures: Array, changed: Array, noise: Noise | None
    ) -> tuple[Array, Array]:
        """From the tower's two grids [B, N, C] -> tokens [B, count, C], and a shortcut [B, C]."""
        cells = [self.narrow(jax.nn.standardize(x)) for x in (before, after)]
        first, last = self.attention(*cells)[0].swapaxes(0, 1)
        attended = self.attended(jnp.concatenate([last - first, jnp.abs(last - first)], -1))
        attended = dropout(jnp.tanh(attended).mean(1), _ATTENTION_DROPOUT, noise)
        measures = jnp.concatenate([measures, likenesses(before, after).astype(before.dtype)], 1)
        hidden = self.measured(dropout(measures, self.dropout, noise))
        hidden += self.verdict(changed.astype(jnp.int32)) * 0.3
        tokens = self.tokens(jax.nn.gelu(2 * hidden) + attended * 0.5)
        shortcut = hidden @ self.shortcut[...]
        return _TOKEN_SIZE * tokens.reshape(len(tokens), self.count, -1), shortcut
