"""A step's state, batch and losses in few arrays.

The host pays for each array that it handles, and the optimizer for each with kernels of its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from diffjax.records import Weights
from diffjax.runs.artifacts import BACKBONE_PREFIX
from diffjax.training.state import Batch, TrainState
from diffjax.training.step import TrainStep

_LARGEST_JOINED = 2**18  # values; larger arrays are few, and must be updated in place
_ROW = 256
_JOINED = {np.dtype(np.int32), np.dtype(bool)}

Places = tuple[tuple[str, tuple[int, ...], str], ...]
"""Each weight's name and shape, and the name of the array that holds it."""


def _holder(name: str, weight: Any) -> str:
    """Weights are joined if the optimizer treats them alike, which goes by prefix and rank."""
    if weight.size > _LARGEST_JOINED:
        return name
    kind = "matrices" if weight.ndim > 1 else "vectors"
    return f"{BACKBONE_PREFIX * name.startswith(BACKBONE_PREFIX)}all {weight.dtype} {kind}"


def _joined(weights: Weights, places: Places, xp: Any) -> Weights:
    parts: dict[str, list[Any]] = {}
    for name, _, holder in places:
        if name in weights and holder != name:
            parts.setdefault(holder, []).append(weights[name].reshape(-1))
    joined = {name: weights[name] for name, _, holder in places if name == holder in weights}
    for holder, own in parts.items():
        rest = xp.zeros(-sum(part.size for part in own) % _ROW, own[0].dtype)
        shape = (-1, _ROW) if holder.endswith("matrices") else (-1,)
        joined[holder] = xp.concatenate([*own, rest]).reshape(shape)
    return joined


def _parted(joined: Weights, places: Places) -> Weights:
    weights, used = {}, dict.fromkeys(joined, 0)
    for name, shape, holder in (place for place in places if place[2] in joined):
        start, used[holder] = used[holder], used[holder] + math.prod(shape)
        whole = joined[holder]
        is_alone = holder == name
        weights[name] = (
            whole if is_alone else whole.reshape(-1)[start : used[holder]].reshape(shape)
        )
    return weights


def _each(change: Callable[[Weights], Weights], state: TrainState) -> TrainState:
    """Of the weights, and of each of the optimizer's moments."""

    def is_weights(node: Any) -> bool:
        return isinstance(node, dict) and all(hasattr(x, "dtype") for x in node.values())

    return jax.tree.map(lambda x: change(x) if is_weights(x) else x, state, is_leaf=is_weights)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A state whose small weights lie end to end, and so do their moments."""

    joined: TrainState
    places: Places = field(metadata={"static": True})

    @classmethod
    def of(cls, state: TrainState) -> "Packed":
        places = tuple((k, v.shape, _holder(k, v)) for k, v in sorted(state.params.items()))
        return cls(_each(lambda weights: _joined(weights, places, np), state), places)

    def unpacked(self) -> TrainState:
        return _each(lambda joined: _parted(joined, self.places), self.joined)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Losses:
    values: Any
    names: tuple[str, ...] = field(metadata={"static": True})

    def read(self) -> dict[str, float]:
        return dict(zip(self.names, self.values.tolist(), strict=True))


def _once_read(state: TrainState, gradients: Weights) -> TrainState:
    """Makes each update wait for the biases' gradients, and so for the whole backward pass.

    On a CPU, XLA copies any weight that might still be read while it is updated.
    """
    nought = 0 * sum(x.sum() for x in gradients.values() if x.ndim == 1)
    return state._replace(params={name: x + nought for name, x in state.params.items()})


def on_packed(step: TrainStep) -> Callable[..., tuple[Packed, Losses]]:
    def packed_step(state: Packed, *arguments: Any) -> tuple[Packed, Losses]:
        kept = jax.lax.optimization_barrier  # or else each kernel would slice and join for itself
        gradients, metrics = step.gradients(_parted(state.joined.params, state.places), *arguments)
        gradients = kept(_joined(gradients, state.places, jnp))
        new = step.updated(_once_read(state.joined, gradients), gradients)
        values = jnp.stack([jnp.float32(metrics[name]) for name in sorted(metrics)])
        return Packed(new, state.places), Losses(values, tuple(sorted(metrics)))

    return packed_step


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
