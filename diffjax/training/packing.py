"""A step's state, batch and losses in few arrays, since the host pays for each that it handles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from diffjax.devices import on_cpu
from diffjax.training.state import Batch

_LARGEST_STACKED = 2**20  # values; larger arrays are few, and must be updated in place
_JOINED = {np.dtype(np.int32), np.dtype(bool)}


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


def is_worth_stacking(table: Any) -> bool:
    """On a CPU, a stacked state costs a tenth of a small model's step."""
    return table is not None or not on_cpu()


def on_packed(step: Callable[..., tuple[Any, Any]]) -> Callable[..., tuple[Packed, Packed]]:
    def packed_step(state: Packed, *arguments: Any) -> tuple[Packed, Packed]:
        new, metrics = step(state.unpacked(), *arguments)
        metrics = {name: jnp.float32(value) for name, value in metrics.items()}
        return packed(new, bool(state.stacks), jnp.stack), packed(metrics, stack=jnp.stack)

    return packed_step


def read_metrics(metrics: Packed) -> dict[str, float]:
    return jax.tree.unflatten(metrics.structure, metrics.stacks[0].tolist())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Bundle:
    """A batch whose whole numbers and marks stand side by side, in a row for each pair."""

    rows: Any
    others: dict[str, Any]
    columns: tuple[tuple[str, tuple[int, ...], Any], ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, batch: Batch, leading: tuple[int, ...] = (-1,)) -> "Bundle":
        """Its pairs are laid out over the `leading` axes."""
        joined, others, columns = [], {}, []
        for name, x in zip(batch._fields, batch, strict=True):
            if x is not None and x.dtype in _JOINED:
                joined.append(x.reshape(len(x), -1))
                columns.append((name, x.shape[1:], x.dtype))
            elif x is not None:
                others[name] = x.reshape(*leading, *x.shape[1:])
        rows = np.concatenate(joined, 1)
        return cls(rows.reshape(*leading, rows.shape[1]), others, tuple(columns))

    def batch(self) -> Batch:
        arrays, first = dict(self.others), 0
        for name, shape, dtype in self.columns:
            last = first + math.prod(shape)
            arrays[name], first = self.rows[:, first:last].reshape(-1, *shape).astype(dtype), last
        return Batch(**arrays)
