"""Multi-head attention, with keys and values that can be computed once and kept."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, softmax
from diffjax.layers.noise import Noise, dropout


class KeysValues(NamedTuple):
    keys: Array  # [..., heads, length, width / heads]
    values: Array


class MultiHeadAttention(nnx.Module):
    def __init__(self, width: int, heads: int, dropout_rate: float, rngs: nnx.Rngs):
        self.heads = heads
        self.dropout_rate = dropout_rate
        self.query = Linear(width, width, rngs)
        self.key = Linear(width, width, rngs)
        self.value = Linear(width, width, rngs)
        self.output = Linear(width, width, rngs)

    def _split_heads(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-1], self.heads, -1).swapaxes(-2, -3)

    def keys_values(self, source: Array) -> KeysValues:
        return KeysValues(
            self._split_heads(self.key(source)), self._split_heads(self.value(source))
        )

    def __call__(
        self, x: Array, source: KeysValues, bias: Array | None = None, noise: Noise | None = None
    ) -> tuple[Array, Array]:
        """x [..., T, width] -> the result, and the heads' mean weights [..., T, length].

        `bias` is added to the logits, and broadcasts to [..., heads, T, length].
        """
        queries = self._split_heads(self.query(x))
        queries = queries * queries.shape[-1] ** -0.5
        logits = jnp.einsum("...td,...sd->...ts", queries, source.keys)
        if bias is not None:
            logits = logits + jnp.broadcast_to(bias.astype(logits.dtype), logits.shape)
        weights = softmax(logits)
        mixed = dropout(weights, self.dropout_rate, noise) @ source.values
        return self.output(mixed.swapaxes(-2, -3).reshape(x.shape)), weights.mean(-3)
