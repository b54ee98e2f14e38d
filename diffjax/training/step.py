"""The loss and one update, the same for every model and every way of sharing devices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from diffjax.layers.noise import Noise
from diffjax.layers.template import Weights
from diffjax.models.interface import CaptionModel, Context
from diffjax.training.state import Batch, TrainState
from diffjax.vocabulary import PAD

Metrics = dict[str, Array]
Forward = Callable[[Weights, Any, Batch], tuple[CaptionModel, Array, Array]]
"""(params, constants, batch) -> the model and the batch's two feature grids."""


def summed_cross_entropy(logits: Array, targets: Array, smoothing: float) -> Array:
    """Over the targets that are not padding. Smoothing spreads its mass over all words."""
    logits = logits.astype(jnp.float32)
    is_target = targets[..., None] == jax.lax.broadcasted_iota(int, logits.shape, logits.ndim - 1)
    wanted = jnp.where(is_target, 1 - smoothing, 0) + smoothing / logits.shape[-1]
    losses = jax.nn.logsumexp(logits, -1) - (wanted * logits).sum(-1)
    return jnp.where(targets != PAD, losses, 0).sum()


def model_losses(
    model: CaptionModel,
    before: Array,
    after: Array,
    tokens: Array,
    context: Context,
    smoothing: float,
    token_count: Array | None = None,
) -> Metrics:
    """`loss` and its terms, each over the whole batch however many devices share it."""
    encoding = model.encode(before, after, context)
    scores = model.score(encoding, tokens[..., :-1], context)
    if token_count is None:
        token_count = context.total((tokens[..., 1:] != PAD).sum())
    summed = context.total(summed_cross_entropy(scores.logits, tokens[..., 1:], smoothing))
    caption_loss = summed / token_count
    extra = encoding.losses | scores.losses
    if not extra:
        return {"loss": caption_loss}
    total = caption_loss + sum(term.weight * term.value for term in extra.values())
    terms = {name: term.value for name, term in extra.items()}
    return {"loss": total, "caption_loss": caption_loss, **terms}


@dataclass(frozen=True)
class TrainStep:
    forward: Forward
    optimizer: optax.GradientTransformation
    label_smoothing: float = 0.0
    accumulate: int = 1
    seed: int = 0

    def gradients(
        self, params: Weights, constants: Any, batch: Batch, step: Array, axis_name: str | None
    ) -> tuple[Weights, Metrics]:
        key = jax.random.fold_in(jax.random.key(self.seed), step)
        if axis_name is not None:
            key = jax.random.fold_in(key, jax.lax.axis_index(axis_name))
        # Every part divides by the same count, so that their mean is the mean over tokens.
        token_count = Context(axis_name=axis_name).total((batch.tokens[..., 1:] != PAD).sum())
        token_count = token_count / self.accumulate

        def loss(params: Weights, part: Batch, key: Array) -> tuple[Array, Metrics]:
            context = Context(Noise(key), axis_name, part.pair_ids)
            model, before, after = self.forward(params, constants, part)
            losses = model_losses(
                model, before, after, part.tokens, context, self.label_smoothing, token_count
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
        self, state: TrainState, constants: Any, batch: Batch, step: Array, axis_name: str | None
    ) -> tuple[TrainState, Metrics]:
        gradients, metrics = self.gradients(state.params, constants, batch, step, axis_name)
        updates, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        return TrainState(optax.apply_updates(state.params, updates), optimizer), metrics
