"""Transformer encoders and decoders, pre-norm or post-norm."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.attention import KeysValues, MultiHeadAttention
from diffjax.layers.basic import Linear, layer_norm
from diffjax.layers.noise import Noise, dropout


@dataclass(frozen=True)
class BlockConfig:
    width: int
    attention_heads: int
    feed_forward: int  # 0 leaves the feed-forward block out
    dropout: float
    pre_norm: bool


class FeedForward(nnx.Module):
    def __init__(self, width: int, hidden: int, dropout_rate: float, rngs: nnx.Rngs):
        self.dropout_rate = dropout_rate
        self.expand = Linear(width, hidden, rngs)
        self.contract = Linear(hidden, width, rngs)

    def __call__(self, x: Array, noise: Noise | None = None) -> Array:
        return self.contract(dropout(jax.nn.relu(self.expand(x)), self.dropout_rate, noise))


class Residual(nnx.Module):
    """The norm and the skip connection around one sublayer."""

    def __init__(self, config: BlockConfig, rngs: nnx.Rngs):
        self.config = config
        self.norm = layer_norm(config.width, rngs)

    def enter(self, x: Array) -> Array:
        return self.norm(x) if self.config.pre_norm else x

    def leave(self, x: Array, update: Array, noise: Noise | None) -> Array:
        x = x + dropout(update, self.config.dropout, noise)
        return x if self.config.pre_norm else self.norm(x)


class FeedForwardBlock(nnx.Module):
    def __init__(self, config: BlockConfig, rngs: nnx.Rngs):
        self.network = FeedForward(config.width, config.feed_forward, config.dropout, rngs)
        self.residual = Residual(config, rngs)

    def __call__(self, x: Array, noise: Noise | None) -> Array:
        return self.residual.leave(x, self.network(self.residual.enter(x), noise), noise)


class EncoderLayer(nnx.Module):
    def __init__(self, config: BlockConfig, rngs: nnx.Rngs):
        self.attention = MultiHeadAttention(
            config.width, config.attention_heads, config.dropout, rngs
        )
        self.residual = Residual(config, rngs)
        self.feed_forward = FeedForwardBlock(config, rngs) if config.feed_forward else None

    def __call__(
        self,
        x: Array,
        other: Array | None = None,
        bias: Array | None = None,
        noise: Noise | None = None,
        crosswise: bool = False,
    ) -> tuple[Array, Array]:
        """x [batch, N, width] attends to `other`, or to itself; also returns the weights.

        `crosswise`, each image of x [batch, 2, N, width] attends to the other.
        """
        entered = self.residual.enter(x)
        source = self.attention.keys_values(
            entered if other is None else self.residual.enter(other)
        )
        if crosswise:
            source = jax.tree.map(lambda both: both[:, ::-1], source)
        update, weights = self.attention(entered, source, bias, noise)
        x = self.residual.leave(x, update, noise)
        return (x if self.feed_forward is None else self.feed_forward(x, noise)), weights


class TransformerEncoder(nnx.Module):
    def __init__(self, config: BlockConfig, layers: int, rngs: nnx.Rngs):
        self.layers = nnx.List([EncoderLayer(config, rngs) for _ in range(layers)])
        self.norm = layer_norm(config.width, rngs) if config.pre_norm else None

    def __call__(self, x: Array, bias: Array | None = None, noise: Noise | None = None) -> Array:
        for layer in self.layers:
            x, _ = layer(x, bias=bias, noise=noise)
        return x if self.norm is None else self.norm(x)


class CrossEncoder(nnx.Module):
    """Layers in which each of two images attends to the other, with shared weights."""

    def __init__(self, config: BlockConfig, layers: int, rngs: nnx.Rngs):
        self.layers = nnx.List([EncoderLayer(config, rngs) for _ in range(layers)])

    def __call__(self, both: Array, noise: Noise | None = None) -> tuple[Array, Array]:
        """[batch, 2, N, width] -> the same, and the last layer's matching [batch, 2, N, N]."""
        for layer in self.layers:
            both, matching = layer(both, noise=noise, crosswise=True)
        return both, matching


class Decoded(NamedTuple):
    """A decoder's output, with what its last layer did. All are [batch, captions, T, ...]."""

    hidden: Array
    attention: Array  # over the memory
    after_self_attention: Array
    after_cross_attention: Array


class DecoderLayer(nnx.Module):
    def __init__(self, config: BlockConfig, rngs: nnx.Rngs):
        sizes = (config.width, config.attention_heads, config.dropout)
        self.self_attention = MultiHeadAttention(*sizes, rngs)
        self.self_residual = Residual(config, rngs)
        self.cross_attention = MultiHeadAttention(*sizes, rngs)
        self.cross_residual = Residual(config, rngs)
        self.feed_forward = FeedForwardBlock(config, rngs)

    def __call__(
        self,
        x: Array,
        memory: KeysValues,
        past: KeysValues | None,
        start: Array | int,
        noise: Noise | None,
    ) -> tuple[Decoded, KeysValues]:
        batch, captions, length, width = x.shape
        entered = self.self_residual.enter(x).reshape(batch * captions, length, width)
        seen = self.self_attention.keys_values(entered)
        if past is not None:
            seen = jax.tree.map(
                lambda old, new: jax.lax.dynamic_update_slice_in_dim(
                    jax.lax.collapse(old, 0, 2), new, start, -2
                ),
                past,
                seen,
            )
        visible = jnp.arange(seen.keys.shape[-2])[None] <= start + jnp.arange(length)[:, None]
        update, _ = self.self_attention(entered, seen, jnp.where(visible, 0.0, -1e9), noise)
        text = self.self_residual.leave(x, update.reshape(x.shape), noise)
        seen = jax.tree.map(lambda rows: rows.reshape(batch, captions, *rows.shape[1:]), seen)

        # A pair's captions (or beams) query one copy of its memory together.
        queries = self.cross_residual.enter(text).reshape(batch, captions * length, width)
        update, weights = self.cross_attention(queries, memory, noise=noise)
        vision = self.cross_residual.leave(text, update.reshape(x.shape), noise)
        weights = weights.reshape(batch, captions, length, -1)
        return Decoded(self.feed_forward(vision, noise), weights, text, vision), seen


class TransformerDecoder(nnx.Module):
    def __init__(self, config: BlockConfig, layers: int, rngs: nnx.Rngs):
        self.config = config
        self.layers = nnx.List([DecoderLayer(config, rngs) for _ in range(layers)])
        self.norm = layer_norm(config.width, rngs) if config.pre_norm else None

    def read(self, memory: Array) -> list[KeysValues]:
        """Projects memory [batch, M, width] for every layer, once for all captions and steps."""
        return [layer.cross_attention.keys_values(memory) for layer in self.layers]

    def empty_cache(self, memory: list[KeysValues], captions: int, length: int) -> list[KeysValues]:
        batch, heads, _, size = memory[0].keys.shape
        empty = jnp.zeros((batch, captions, heads, length, size), memory[0].keys.dtype)
        return [KeysValues(empty, empty) for _ in self.layers]

    def __call__(
        self,
        x: Array,
        memory: list[KeysValues],
        cache: list[KeysValues] | None = None,
        start: Array | int = 0,
        noise: Noise | None = None,
    ) -> tuple[Decoded, list[KeysValues]]:
        """Decodes x [batch, captions, T, width], which follows `start` tokens held in `cache`."""
        new_cache = []
        for i, layer in enumerate(self.layers):
            decoded, seen = layer(x, memory[i], None if cache is None else cache[i], start, noise)
            x = decoded.hidden
            new_cache.append(seen)
        return decoded._replace(hidden=x if self.norm is None else self.norm(x)), new_cache
