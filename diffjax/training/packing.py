"""A training state in few arrays, since the host pays for each that it hands to a step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_LARGEST_STACKED = 2**20  # values; larger arrays are few, and must be updated in place


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A tree whose small arrays are stacked with all others of their shape."""

    stacks: list[Any]
    large: list[Any]
    structure: Any = field(metadata={"static": True})
    places: tuple[tuple[int, int] | None, ...] = field(metadata={"static": True})  # stack and row

    def unpacked(self) -> Any:
        large = iter(self.large)
        leaves = [self.stacks[at[0]][at[1], ...] if at else next(large) for at in self.places]
        return jax.tree.unflatten(self.structure, leaves)


def packed(tree: Any, stacks: bool = True, stack: Callable[[list[Any]], Any] = np.stack) -> Packed:
    """Without `stacks`, all arrays stay apart."""
    leaves, structure = jax.tree.flatten(tree)
    alike: dict[Any, list[Any]] = {}
    places: list[tuple[int, int] | None] = []
    for leaf in leaves:
        if leaf.size > _LARGEST_STACKED or not stacks:
            places.append(None)
            continue
        own = alike.setdefault(kind := (leaf.shape, leaf.dtype), [])
        places.append((list(alike).index(kind), len(own)))
        own.append(leaf)
    large = [leaf for leaf, place in zip(leaves, places, strict=True) if not place]
    return Packed(list(map(stack, alike.values())), large, structure, tuple(places))


def on_packed(step: Callable[..., tuple[Any, Any]]) -> Callable[..., tuple[Packed, Any]]:
    def packed_step(state: Packed, *arguments: Any) -> tuple[Packed, Any]:
        new, metrics = step(state.unpacked(), *arguments)
        return packed(new, bool(state.stacks), jnp.stack), metrics

    return packed_step
