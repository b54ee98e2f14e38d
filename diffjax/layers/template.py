"""A module's structure apart from its weights, so that plain dictionaries cross jit and disk."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.records import Weights

Module = TypeVar("Module")


def _named_leaves(state: Any) -> Weights:
    return {
        ".".join(str(part.key) for part in path if hasattr(part, "key")): leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def weights_of(module: Any) -> Weights:
    return _named_leaves(nnx.state(module, nnx.Not(nnx.RngState)))


def random_weights(shapes: Mapping[str, Any]) -> Weights:
    """Stand-ins that keep a signal's size, and are the same on every kind of device."""
    random = np.random.default_rng(0)

    def drawn(name: str, shape: tuple[int, ...]) -> np.ndarray:
        noise = random.standard_normal(shape, np.float32)
        if len(shape) > 1:
            return noise * math.prod(shape[:-1]) ** -0.5
        return np.asarray(0.1 * noise + name.endswith(("scale", "variance")), np.float32)

    return {name: drawn(name, like.shape) for name, like in shapes.items()}


class Template(Generic[Module]):
    """Splits a module once; `build` merges inside a traced function at no cost per step."""

    def __init__(self, construct: Callable[[nnx.Rngs], Module]):
        self._construct = construct
        self.outline: Any = nnx.eval_shape(lambda: construct(nnx.Rngs(0)))  # shapes for arrays
        parts: Any = nnx.split(self.outline, nnx.RngState, ...)
        self._graph, self._random, state = parts
        self._structure = jax.tree.structure(state)
        self.shapes: dict[str, jax.ShapeDtypeStruct] = _named_leaves(state)

    @property
    def size(self) -> int:
        return sum(shape.size for shape in self.shapes.values())

    @property
    def untrainable(self) -> list[str]:
        """The arrays that are not parameters, such as BatchNorm's statistics."""
        return sorted(self.shapes.keys() - _named_leaves(nnx.state(self.outline, nnx.Param)).keys())

    def initial_weights(self, seed: int) -> Weights:
        return weights_of(self._construct(nnx.Rngs(seed)))

    def build(self, weights: Mapping[str, Any], key: Array | None = None) -> Module:
        """With a `key`, the module is in training mode, and its `nnx.Dropout`s draw from that."""
        leaves = [weights[name] for name in self.shapes]
        state = jax.tree.unflatten(self._structure, leaves)
        module: Any = nnx.merge(self._graph, self._random_state(key), state)
        if key is None:
            module.eval()
        else:
            module.train()
        return module

    def _random_state(self, key: Array | None) -> Any:
        def fresh(number: int, like: jax.ShapeDtypeStruct) -> Array:
            if not jnp.issubdtype(like.dtype, jax.dtypes.prng_key):
                return jnp.zeros(like.shape, like.dtype)
            own = jax.random.fold_in(jax.random.key(0) if key is None else key, number)
            return jax.random.split(own, like.shape)

        leaves, structure = jax.tree.flatten(self._random)
        return jax.tree.unflatten(structure, [fresh(*numbered) for numbered in enumerate(leaves)])
