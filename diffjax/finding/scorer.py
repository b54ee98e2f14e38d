"""Training and running a small committee of `CellScorer`s."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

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
    weights: Weights, normaliser: Normaliser, before: Array, after: Array, noise: Noise | None
) -> tuple[Array, Array]:
    scorer = _template(before.shape[-1]).build(weights)
    return scorer(normalise(normaliser, before), normalise(normaliser, after), noise)


@jax.jit
def logits_of(
    weights: Weights, normaliser: Normaliser, before: Array, after: Array
) -> tuple[Array, Array]:
    """The committee's mean, for the cells [B, h, w] and for the pairs [B]."""
    members = (
        {k.removeprefix(f"{name}."): v for k, v in weights.items() if k.startswith(f"{name}.")}
        for name in _EXTENT_WEIGHTS
    )
    opinions = [_logits(own, normaliser, before, after, None) for own in members]
    return jax.tree.map(lambda *each: sum(each) / len(each), *opinions)


def fit_scorers(
    grids: Callable[[Sequence[int]], tuple[np.ndarray, np.ndarray]],
    changed: np.ndarray,
    normaliser: Normaliser,
    seed: int,
) -> Weights:
    """`grids` gives the before and after features of the pairs with the given numbers."""
    steps = int(np.clip(_EPOCHS * len(changed) // _BATCH, *_STEPS))
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, steps // 20, steps)
    optimizer = optax.adamw(schedule, weight_decay=0.05)

    @jax.jit
    def step(state: Any, normaliser: Normaliser, extent: Array, number: Array, batch: Any) -> Any:
        def loss(weights: Weights) -> Array:
            before, after, truth = batch
            logits = _logits(weights, normaliser, before, after, Noise(jax.random.key(number)))
            return scorer_losses(*logits, truth, extent).mean()

        weights, moments = state
        updates, moments = optimizer.update(jax.grad(loss)(weights), moments, weights)
        return optax.apply_updates(weights, updates), moments

    random = np.random.default_rng(seed)
    committee: Weights = {}
    for member, extent in _EXTENT_WEIGHTS.items():
        weights = _template(len(normaliser["mean"])).initial_weights(int(random.integers(2**31)))
        state, epochs = (weights, optimizer.init(weights)), -(-steps * _BATCH // len(changed))
        order = np.concatenate([random.permutation(len(changed)) for _ in range(epochs)])
        for number, rows in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH)):
            batch = (*grids(rows.tolist()), changed[rows])
            state = step(jax.block_until_ready(state), normaliser, extent, number, batch)
        committee |= {f"{member}.{name}": array for name, array in state[0].items()}
    return jax.device_get(committee)
