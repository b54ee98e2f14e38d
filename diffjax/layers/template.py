"""A module's structure apart from its weights, so that plain dictionaries cross jit and disk."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import jax
from flax import nnx

Module = TypeVar("Module")
Weights = dict[str, Any]
"""Arrays by dotted path, such as "speaker.embedding.embedding"."""


def _named_leaves(state: Any) -> Weights:
    return {
        ".".join(str(part.key) for part in path if hasattr(part, "key")): leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def weights_of(module: Any) -> Weights:
    return _named_leaves(nnx.state(module))


class Template(Generic[Module]):
    """Splits a module once; `build` merges inside a traced function at no cost per step."""

    def __init__(self, construct: Callable[[nnx.Rngs], Module]):
        self._construct = construct
        self._graph, state = nnx.split(nnx.eval_shape(lambda: construct(nnx.Rngs(0))))
        self._structure = jax.tree.structure(state)
        self.shapes: dict[str, jax.ShapeDtypeStruct] = _named_leaves(state)

    @property
    def size(self) -> int:
        return sum(shape.size for shape in self.shapes.values())

    def initial_weights(self, seed: int) -> Weights:
        return weights_of(self._construct(nnx.Rngs(seed)))

    def build(self, weights: Mapping[str, Any]) -> Module:
        leaves = [weights[name] for name in self.shapes]
        return nnx.merge(self._graph, jax.tree.unflatten(self._structure, leaves))
