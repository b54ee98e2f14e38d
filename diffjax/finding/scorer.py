"""Training and running a small committee of `CellScorer`s."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from diffjax.devices import on_all_devices
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.layers.cell_scorer import CellScorer, scorer_losses
from diffjax.layers.noise import Noise
from diffjax.layers.template import Template
from diffjax.records import Weights

_BATCH, _EPOCHS, _STEPS = 16, 5, (200, 1000)
_LEARNING_RATE = 6e-3
# One scorer sees the extent of a change, and the other its core; they err on different pairs.
_EXTENT_WEIGHTS = {"broad": 1.5, "sharp": 0.0}


@functools.cache
def _template(channels: int) -> Template[CellScorer]:
    return Template(functools.partial(CellScorer, channels))


def _logits(
    weights: Weights, normaliser: Normaliser, grids: Sequence[Array], noise: Noise | None
) -> tuple[Array, Array]:
    """A member reads as many channels as its weights take, from its `first` on."""
    count = len(weights["narrow.kernel"])
    first = weights.get("first", 0)
    before, after = (
        jax.lax.dynamic_slice_in_dim(normalise(normaliser, grid), first, count, -1)
        for grid in grids
    )
    return _template(count).build(weights)(before, after, noise)


@jax.jit
def logits_of(
    weights: Weights, normaliser: Normaliser, before: Array, after: Array
) -> tuple[Array, Array]:
    """The committee's mean, for the cells [B, h, w] and for the pairs [B]."""
    members: dict[str, Weights] = {}
    for name, array in weights.items():
        member, _, own_name = name.partition(".")
        members.setdefault(member, {})[own_name] = array
    opinions = [_logits(own, normaliser, (before, after), None) for own in members.values()]
    return jax.tree.map(lambda *each: sum(each) / len(each), *opinions)


def fit_scorers(
    grids: Callable[[Sequence[int]], tuple[np.ndarray, np.ndarray]],
    changed: np.ndarray,
    normaliser: Normaliser,
    seed: int,
    groups: Sequence[int] = (),
) -> Weights:
    """`grids` gives the before and after features of the pairs with the given numbers.

    Each group of channels has members of its own, which do better than members that see them all.
    """
    steps = int(np.clip(_EPOCHS * len(changed) // _BATCH, *_STEPS))
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, steps // 20, steps)
    optimizer = optax.adamw(schedule, weight_decay=0.05)
    groups = groups or [len(normaliser["mean"])]

    @jax.jit
    def step(state: Any, normaliser: Normaliser, role: Any, number: Array, batch: Any) -> Any:
        (first, extent), (*sides, truth) = role, batch

        def loss(weights: Weights) -> Array:
            noise = Noise(jax.random.key(number))
            logits = _logits(weights | {"first": first}, normaliser, sides, noise)
            return scorer_losses(*logits, truth, extent).mean()

        weights, moments = state
        updates, moments = optimizer.update(jax.grad(loss)(weights), moments, weights)
        return optax.apply_updates(weights, updates), moments

    def fit(member: tuple[int, tuple[int, str]]) -> Weights:
        index, (group, kind) = member
        random, first = np.random.default_rng([seed, index]), np.array(sum(groups[:group]))
        weights = _template(groups[group]).initial_weights(int(random.integers(2**31)))
        state, epochs = (weights, optimizer.init(weights)), -(-steps * _BATCH // len(changed))
        order = np.concatenate([random.permutation(len(changed)) for _ in range(epochs)])
        for number, rows in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH)):
            role, batch = (first, _EXTENT_WEIGHTS[kind]), (*grids(rows.tolist()), changed[rows])
            state = step(jax.block_until_ready(state), normaliser, role, number, batch)
        return {f"{kind}{group}.{k}": v for k, v in (state[0] | {"first": first}).items()}

    members = enumerate(itertools.product(range(len(groups)), _EXTENT_WEIGHTS))
    return jax.device_get({k: v for own in on_all_devices(fit, members) for k, v in own.items()})
