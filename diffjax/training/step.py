"""One update, the same for every model, every objective and every way of sharing devices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from diffjax.layers.noise import Noise
from diffjax.models.interface import CaptionModel, Context
from diffjax.records import Weights
from diffjax.training.objectives import Metrics, Objective
from diffjax.training.state import Batch, TrainState
from diffjax.vocabulary import PAD


class Constants(NamedTuple):
    """The `seed` is among them, so that every seed can use the same compiled step."""

    normaliser: Weights
    seed: Any = 0
    backbone: Weights | None = None  # its frozen weights, where batches hold pixels
    pretrained: Weights | None = None


Forward = Callable[[Weights, Constants, Batch, Array], tuple[CaptionModel, Array, Array]]
"""(params, constants, batch, key) -> the model and the batch's two feature grids."""


@dataclass(frozen=True)
class TrainStep:
    forward: Forward
    optimizer: optax.GradientTransformation
    objective: Objective
    accumulate: int = 1

    def gradients(
        self,
        params: Weights,
        constants: Constants,
        batch: Batch,
        step: Array,
        axis_name: str | None,
    ) -> tuple[Weights, Metrics]:
        key = jax.random.fold_in(jax.random.key(constants.seed), step)
        if axis_name is not None:
            key = jax.random.fold_in(key, jax.lax.axis_index(axis_name))
        # Every part divides by the same count, so that their mean is the mean over tokens.
        token_count = Context(axis_name=axis_name).total((batch.tokens[..., 1:] != PAD).sum())
        token_count = token_count / self.accumulate

        def loss(params: Weights, part: Batch, key: Array) -> tuple[Array, Metrics]:
            for_model, for_objective = jax.random.split(key)
            known = (part.pair_ids, for_objective, part.changed, token_count)
            given = {"proposals": part.proposals, "pretrained": constants.pretrained}
            context = Context(Noise(key), axis_name, *known, **given)
            losses = self.objective(
                *self.forward(params, constants, part, for_model), part, context
            )
            return losses["loss"], losses

        gradient = jax.grad(loss, has_aux=True)
        if self.accumulate == 1:
            gradients, metrics = gradient(params, batch, key)
        else:

            def add_part(total: Weights, part: tuple[Batch, Array]) -> tuple[Weights, Metrics]:
                gradients, metrics = gradient(params, *part)
                return jax.tree.map(lambda t, g: t + g / self.accumulate, total, gradients), metrics

            # Each part takes every n-th pair, and so some from every device.
            parts = jax.tree.map(
                lambda x: x.reshape(-1, self.accumulate, *x.shape[1:]).swapaxes(0, 1), batch
            )
            zeros = jax.tree.map(jnp.zeros_like, params)
            keys = jax.random.split(key, self.accumulate)
            gradients, metrics = jax.lax.scan(add_part, zeros, (parts, keys))
            metrics = jax.tree.map(jnp.mean, metrics)
        # Each device differentiates the whole batch's loss, so the sum counts it once for each.
        return (gradients if axis_name is None else jax.lax.pmean(gradients, axis_name)), metrics

    def __call__(
        self,
        state: TrainState,
        constants: Constants,
        batch: Batch,
        step: Array,
        axis_name: str | None,
    ) -> tuple[TrainState, Metrics]:
        gradients, metrics = self.gradients(state.params, constants, batch, step, axis_name)
        return self.updated(state, gradients), metrics

    def updated(self, state: TrainState, gradients: Weights) -> TrainState:
        updates, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        return TrainState(optax.apply_updates(state.params, updates), optimizer)
