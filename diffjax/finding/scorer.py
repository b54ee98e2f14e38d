"""Training and running a `CellScorer` by itself."""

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
_EXTENT_WEIGHT = 1.5


@functools.cache
def _template(channels: int) -> Template[CellScorer]:
    return Template(functools.partial(CellScorer, channels))


@jax.jit
def logits_of(
    weights: Weights, normaliser: Normaliser, before: Array, after: Array, key: Array | None = None
) -> tuple[Array, Array]:
    """Of the cells [B, h, w] and of the pairs [B]. `key` turns dropout on."""
    before, after = normalise(normaliser, before), normalise(normaliser, after)
    scorer = _template(before.shape[-1]).build(weights)
    return scorer(before, after, None if key is None else Noise(key))


def fit_scorer(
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
    def step(state: Any, number: Array, truth: Array, normaliser: Normaliser, grids: Any) -> Any:
        def loss(weights: Weights) -> Array:
            cells, pairs = logits_of(
                weights, normaliser, grids[0], grids[1], jax.random.key(number)
            )
            return scorer_losses(cells, pairs, truth, _EXTENT_WEIGHT).mean()

        weights, moments = state
        updates, moments = optimizer.update(jax.grad(loss)(weights), moments, weights)
        return optax.apply_updates(weights, updates), moments

    weights = _template(len(normaliser["mean"])).initial_weights(seed)
    state, random = (weights, optimizer.init(weights)), np.random.default_rng(seed)
    epochs = -(-steps * _BATCH // len(changed))
    order = np.concatenate([random.permutation(len(changed)) for _ in range(epochs)])
    for number, batch in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH)):
        inputs = grids(batch.tolist())
        state = step(jax.block_until_ready(state), number, changed[batch], normaliser, inputs)
    return jax.device_get(state[0])
