"""The language model, with low-rank adapters that are kept apart from its frozen weights.

B counts prompts, K the continuations of each, L a prompt's tokens and T a continuation's.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.layers.basic import softmax
from diffjax.layers.draws import normal
from diffjax.layers.products import product
from diffjax.layers.template import Template
from diffjax.models.language.architecture import LlamaArchitecture

_HIDDEN = -1e9


class KeysValues(NamedTuple):
    keys: Array  # [..., key heads, tokens, head width]
    values: Array


Attend = Callable[[Array, KeysValues], tuple[Array, KeysValues]]
"""Queries [B, key heads, N, heads of each, head width] and the tokens' own keys and values -> the
mixed values, shaped like the queries, and what to keep for later tokens."""


def _matrix_shapes(sizes: LlamaArchitecture) -> dict[str, tuple[int, int]]:
    """Matrices that read the same input are joined, since one large product is the quicker."""
    return {
        "attend": (sizes.width, (sizes.heads + 2 * sizes.key_heads) * sizes.head_width),
        "output": (sizes.heads * sizes.head_width, sizes.width),
        "expand": (sizes.width, 2 * sizes.hidden),
        "contract": (sizes.hidden, sizes.width),
    }


class Adapter(nnx.Module):
    """For each of a layer's matrices, a low-rank one that is added to it. It starts at zero."""

    def __init__(self, sizes: LlamaArchitecture, rank: int, rngs: nnx.Rngs):
        shapes = _matrix_shapes(sizes)
        drawn = {
            name: normal(rngs.params(), (n, rank), deviation=n**-0.5)
            for name, (n, _) in shapes.items()
        }
        self.down = nnx.Dict({name: nnx.Param(array) for name, array in drawn.items()})
        self.up = nnx.Dict({k: nnx.Param(jnp.zeros((rank, n))) for k, (_, n) in shapes.items()})

    def __call__(self, matrix: str, rows: Array) -> Array:
        return rows @ self.down[matrix][...] @ self.up[matrix][...]


def _normed(x: Array, scale: nnx.Param, epsilon: float) -> Array:
    wide = x.astype(jnp.float32)
    wide *= jax.lax.rsqrt(jnp.square(wide).mean(-1, keepdims=True) + epsilon)
    return wide.astype(x.dtype) * jnp.broadcast_to(scale[...], x.shape)


def _rotated(x: Array, turn: tuple[Array, Array]) -> Array:
    """x [B, N, heads, head width]. A value's partner is half a head away."""
    (first, second), (cosine, sine) = jnp.split(x, 2, -1), turn
    return jnp.concatenate([first * cosine - second * sine, second * cosine + first * sine], -1)


class Layer(nnx.Module):
    def __init__(self, sizes: LlamaArchitecture):
        self.sizes = sizes
        self.attention_norm = nnx.Param(jnp.ones(sizes.width))
        self.feed_forward_norm = nnx.Param(jnp.ones(sizes.width))
        shapes = _matrix_shapes(sizes).items()
        self.matrices = nnx.Dict({name: nnx.Param(jnp.zeros(shape)) for name, shape in shapes})

    def __call__(
        self, x: Array, turn: tuple[Array, Array], attend: Attend, adapter: Adapter | None
    ) -> tuple[Array, KeysValues]:
        sizes, (batch, count, _) = self.sizes, x.shape

        def times(matrix: str, x: Array) -> Array:
            rows = x.reshape(batch * count, -1)
            plain = product(rows, self.matrices[matrix][...])
            adapted = plain if adapter is None else plain + adapter(matrix, rows)
            return adapted.reshape(batch, count, -1)

        heads = times("attend", _normed(x, self.attention_norm, sizes.epsilon))
        heads = heads.reshape(batch, count, -1, sizes.head_width)
        turned, values = jnp.split(heads, [sizes.heads + sizes.key_heads], 2)
        queries, keys = jnp.split(_rotated(turned, turn), [sizes.heads], 2)
        queries = queries.reshape(batch, count, sizes.key_heads, -1, sizes.head_width)
        own = KeysValues(keys.swapaxes(1, 2), values.swapaxes(1, 2))
        mixed, kept = attend(queries.swapaxes(1, 2) * sizes.head_width**-0.5, own)
        x += times("output", mixed.swapaxes(1, 2))
        expanded = times("expand", _normed(x, self.feed_forward_norm, sizes.epsilon))
        gate, hidden = jnp.split(expanded, 2, -1)
        return x + times("contract", jax.nn.silu(gate) * hidden), kept


class Llama(nnx.Module):
    """Its weights are always loaded, never drawn. `adapters` has one for each layer, or none."""

    def __init__(self, sizes: LlamaArchitecture):
        self.sizes = sizes
        self.embedding = nnx.Param(jnp.zeros((sizes.pieces, sizes.width)))
        self.layers = nnx.List([Layer(sizes) for _ in range(sizes.layers)])
        self.norm = nnx.Param(jnp.ones(sizes.width))
        self.head = nnx.Param(jnp.zeros((sizes.width, sizes.pieces)))

    def embed(self, pieces: Any) -> Array:
        return jnp.take(self.embedding[...], jnp.asarray(pieces), axis=0)

    def logits(self, states: Array) -> Array:
        rows = product(states.reshape(-1, states.shape[-1]), self.head[...])
        return rows.reshape(*states.shape[:-1], -1)

    def read(
        self, prompt: Array, continuations: Array | None = None, adapters: Sequence[Adapter] = ()
    ) -> tuple[Array, list[KeysValues]]:
        """One pass over embedded prompts [B, L, width] and continuations [B, K, T, width].

        Returns the last states [B, L + K * T, width], and each layer's keys and values.
        """
        if continuations is None:
            continuations = prompt[:, None, :0]
        (batch, length, width), (_, count, tokens, _) = prompt.shape, continuations.shape
        x = jnp.concatenate([prompt, continuations.reshape(batch, count * tokens, width)], 1)
        positions = np.r_[:length, np.tile(length + np.arange(tokens), count)]
        owners = np.r_[[0] * length, np.repeat(1 + np.arange(count), tokens)]
        sees = (positions[:, None] >= positions) & ((owners[:, None] == owners) | (owners == 0))

        def attend(queries: Array, own: KeysValues) -> tuple[Array, KeysValues]:
            logits = jnp.einsum("bgnhd,bgmd->bgnhm", queries, own.keys)
            weights = softmax(jnp.where(sees[None, None, :, None], logits, _HIDDEN))
            return jnp.einsum("bgnhm,bgmd->bgnhd", weights, own.values), own

        return self._through(x, positions, [attend] * len(self.layers), adapters)

    def empty_cache(self, prompt: Sequence[KeysValues], count: int, length: int) -> list[Any]:
        """For `count` continuations of each prompt, of up to `length` tokens."""
        batch, heads, _, width = prompt[0].keys.shape
        empty = jnp.zeros((batch, count, heads, length, width), prompt[0].keys.dtype)
        return [KeysValues(empty, empty) for _ in prompt]

    def step(
        self,
        prompt: Sequence[KeysValues],
        cache: Sequence[KeysValues],
        embedded: Array,
        position: Array,
        adapters: Sequence[Adapter] = (),
    ) -> tuple[Array, list[KeysValues]]:
        """Each continuation's token [B, K, width] at `position` -> its state, and the new cache."""
        length = prompt[0].keys.shape[2]
        is_written = np.arange(cache[0].keys.shape[3]) <= position

        def attend(
            shared: KeysValues, earlier: KeysValues, queries: Array, own: KeysValues
        ) -> tuple[Array, KeysValues]:
            keys, values = (
                jax.lax.dynamic_update_index_in_dim(old, new.swapaxes(1, 2), position, 3)
                for old, new in zip(earlier, own, strict=True)
            )
            to_prompt = jnp.einsum("bgkhd,bgld->bgkhl", queries, shared.keys)
            to_own = jnp.einsum("bgkhd,bkgtd->bgkht", queries, keys)
            to_own = jnp.where(is_written[None, None, None, None], to_own, _HIDDEN)
            weights = softmax(jnp.concatenate([to_prompt, to_own], -1))
            mixed = jnp.einsum("bgkhl,bgld->bgkhd", weights[..., :length], shared.values)
            mixed += jnp.einsum("bgkht,bkgtd->bgkhd", weights[..., length:], values)
            return mixed, KeysValues(keys, values)

        attends = [functools.partial(attend, *both) for both in zip(prompt, cache, strict=True)]
        return self._through(embedded, jnp.array([length + position]), attends, adapters)

    def _through(
        self, x: Array, positions: Any, attends: Sequence[Attend], adapters: Sequence[Adapter]
    ) -> tuple[Array, list[KeysValues]]:
        sizes, kept = self.sizes, []
        rates = sizes.rotary_base ** -(np.arange(0, sizes.head_width, 2) / sizes.head_width)
        angles = jnp.outer(positions, jnp.float32(rates))[None, :, None]
        # Kept, or else each head of each layer would compute them for itself.
        turn = jax.lax.optimization_barrier(
            (jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype))
        )
        # Not a scan: on a CPU that would copy all the weights for every token.
        for number, (layer, attend) in enumerate(zip(self.layers, attends, strict=True)):
            x, own = layer(x, turn, attend, adapters[number] if len(adapters) else None)
            kept.append(own)
        return _normed(x, self.norm, sizes.epsilon), kept


@functools.cache
def llama_template(sizes: LlamaArchitecture) -> Template[Llama]:
    return Template(lambda _: Llama(sizes))
