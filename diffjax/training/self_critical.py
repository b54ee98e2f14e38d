"""Self-critical training: samples that score above their pair's others are made likelier."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.decoding.search import sample
from diffjax.models.interface import CaptionModel, Context
from diffjax.training.objectives import Metrics, Objective
from diffjax.training.state import Batch
from diffjax.vocabulary import PAD, START

_SAMPLES = 6
# Rewards that differ by less than this are not blown up into a lesson.
_LEAST_SPREAD = 0.3


@dataclass(frozen=True)
class SelfCritical:
    """Two things keep it from collapsing to a few safe sentences.

    `anchor`, the usual objective, stays in the loss. And each pair's rewards are scaled by their
    own spread, so that the large, easy rewards of unchanged pairs do not drown out the others.
    """

    reward: Callable[[Array, Array], Array]  # captions [B, K, T], references [B, R, T] -> [B, K]
    anchor: Objective
    weight: float

    def __call__(
        self, model: CaptionModel, before: Array, after: Array, batch: Batch, context: Context
    ) -> Metrics:
        assert context.key is not None
        samples = _draw(model, before, after, batch.tokens.shape[-1] - 1, context.key)
        rewards = self.reward(samples, batch.tokens)
        spread = jnp.maximum(rewards.std(1, keepdims=True), _LEAST_SPREAD)
        advantages = (rewards - rewards.mean(1, keepdims=True)) / spread

        inputs = jnp.pad(samples[..., :-1], ((0, 0), (0, 0), (1, 0)), constant_values=START)
        logits = model.score(model.encode(before, after), inputs).logits.astype(jnp.float32)
        odds = jnp.take_along_axis(jax.nn.log_softmax(logits), samples[..., None], -1)[..., 0]
        real = samples != PAD
        policy = -context.mean(advantages[..., None] * odds * real) / context.mean(real)

        metrics = self.anchor(model, before, after, batch, context)
        loss = metrics["loss"] + self.weight * policy
        return (
            {"caption_loss": metrics["loss"]}
            | metrics
            | {
                "loss": loss,
                "reward": context.mean(rewards),
            }
        )


def _draw(model: CaptionModel, before: Array, after: Array, length: int, key: Array) -> Array:
    fixed: Any
    fixed, before, after = jax.lax.stop_gradient((model, before, after))
    fixed.eval()
    shared, cache = fixed.start(fixed.encode(before, after), _SAMPLES, length)
    keys = jax.random.split(key, len(before))
    return sample(functools.partial(fixed.step, shared), cache, keys, _SAMPLES, length)
