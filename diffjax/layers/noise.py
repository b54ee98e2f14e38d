"""Dropout and sampling noise, driven by an argument so that modules hold no random state."""

import jax
import jax.numpy as jnp
from jax import Array

_GOLDEN_RATIO = 0x9E3779B9


def _mix(bits: Array) -> Array:
    """MurmurHash3's finaliser: every input bit flips each output bit half of the time."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def _hashed(salt: Array, shape: tuple[int, ...]) -> Array:
    index = jnp.zeros(shape, jnp.uint32)
    for axis, size in enumerate(shape):
        index = index * jnp.uint32(size) + jax.lax.broadcasted_iota(jnp.uint32, shape, axis)
    return _mix((index + salt) * jnp.uint32(_GOLDEN_RATIO) ^ salt)


def gumbel(salt: Array, shape: tuple[int, ...]) -> Array:
    """Added to logits, it makes their largest a draw from them. `salt` is a random uint32."""
    uniform = ((_hashed(salt, shape) >> 9).astype(jnp.float32) + 0.5) / 2**23
    return -jnp.log(-jnp.log(uniform))


class Noise:
    """The dropout masks of one forward pass. Make a new one inside each traced function.

    Masks hash the element's index: unlike `jax.random.bernoulli`, that fuses into the
    neighbouring operation, is never stored, and adds next to nothing to compile time.
    """

    def __init__(self, key: Array):
        self._seed = jax.random.bits(key, (), jnp.uint32)
        self._masks_drawn = 0

    def keep(self, shape: tuple[int, ...], rate: float) -> Array:
        self._masks_drawn += 1
        salt = _mix(self._seed + jnp.uint32(self._masks_drawn * _GOLDEN_RATIO % 2**32))
        return _hashed(salt, shape) >= jnp.uint32(rate * 2**32)


def dropout(x: Array, rate: float, noise: Noise | None) -> Array:
    """Inverted dropout; without `noise`, the identity."""
    if noise is None or rate == 0:
        return x
    return jnp.where(noise.keep(x.shape, rate), x * (1 / (1 - rate)), 0)
