"""Flax layers with the initialisation and epsilon that all the papers' models share."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.devices import on_cpu
from diffjax.layers.draws import normal, uniform
from diffjax.layers.products import product

EPSILON = 1e-5
_SMALL_TABLE = 512  # rows


class Linear(nnx.Module):
    """An affine map of the last axis, with Xavier uniform weights."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs):
        limit = (6 / (inputs + outputs)) ** 0.5
        self.kernel = nnx.Param(uniform(rngs.params(), (inputs, outputs), limit))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Array) -> Array:
        # Flattened, because XLA's CPU backend transposes for the gradient of a product of rank 3.
        rows = product(x.reshape(-1, x.shape[-1]), self.kernel[...]) + self.bias[...][None]
        return rows.reshape(*x.shape[:-1], -1)


def start_as_difference(layer: Linear, gain: float = 1.0) -> None:
    """Sets a layer over joined inputs [before, after] to read only after - before, at first."""
    half = gain * layer.kernel[: len(layer.kernel) // 2]
    layer.kernel[...] = jnp.concatenate([-half, half])


def layer_norm(width: int, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(width, epsilon=EPSILON, rngs=rngs)


def rows_of(table: Array, numbers: Array) -> Array:
    """A CPU adds a gradient into a table row by row, which a small product does sooner."""
    if on_cpu() and len(table) <= _SMALL_TABLE:
        chosen = jax.nn.one_hot(numbers.reshape(-1), len(table), dtype=table.dtype)
        return product(chosen, table).reshape(*numbers.shape, -1)
    return jnp.take(table, numbers, axis=0)


class Embedding(nnx.Embed):
    """In its table's precision. Flax's keeps the one that it was built with."""

    def __call__(self, inputs: Array) -> Array:  # type: ignore[override]
        return rows_of(self.embedding[...], inputs)


def embedding(count: int, width: int, deviation: float, rngs: nnx.Rngs) -> nnx.Embed:
    drawn = functools.partial(normal, deviation=deviation)
    return Embedding(count, width, embedding_init=drawn, rngs=rngs)


def softmax(logits: Array) -> Array:
    """Over the last axis, and in float32 whatever the precision of `logits`."""
    return jax.nn.softmax(logits.astype(jnp.float32)).astype(logits.dtype)


def cells_of(grid: Array) -> Array:
    """[batch, height, width, C] -> [batch, cells, C], row by row."""
    return grid.reshape(grid.shape[0], -1, grid.shape[-1])


def binary_cross_entropy(logits: Array, truth: Array) -> Array:
    """As optax's, which captioning does without."""
    return -jax.nn.log_sigmoid(jnp.where(truth, logits, -logits))
