"""Random numbers for a layer's first weights: those of `jax.random`, with less compilation.

JAX compiles its generator anew for every shape, which for a small model takes as long as a hundred
steps. But a value depends only on its key and its place, so a longer draw begins with any shorter.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

_LENGTHS = (2**14, 2**20)


def _drawn(draw: Callable[..., Array], key: Array, shape: Sequence[int]) -> Array:
    size = math.prod(shape)
    if isinstance(key, jax.core.Tracer) or size > _LENGTHS[-1]:
        return draw(key, shape)
    longer = draw(key, (next(length for length in _LENGTHS if length >= size),))
    return jax.device_put(np.asarray(longer)[:size].reshape(shape).copy())


def uniform(key: Array, shape: Sequence[int], limit: float) -> Array:
    return _drawn(functools.partial(jax.random.uniform, minval=-limit, maxval=limit), key, shape)


def normal(key: Array, shape: Sequence[int], dtype: Any = float, *, deviation: float = 1) -> Array:
    """With a `deviation` bound to it, it is an initialiser for Flax's layers."""
    return _drawn(lambda key, size: deviation * jax.random.normal(key, size, dtype), key, shape)
