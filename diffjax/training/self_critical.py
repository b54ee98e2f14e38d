"""Self-critical training: samples that score above their pair's others are made likelier."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.decoding.search import greedy_search, sample
from diffjax.models.interface import INFERENCE, CaptionModel, Context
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
        plain, length = Context(proposals=batch.proposals), batch.tokens.shape[-1] - 1
        samples = _draw(model, before, after, plain, length, context.key, _SAMPLES)
        rewards = self.reward(samples, batch.tokens)
        spread = jnp.maximum(rewards.std(1, keepdims=True), _LEAST_SPREAD)
        advantages = (rewards - rewards.mean(1, keepdims=True)) / spread

        inputs = jnp.pad(samples[..., :-1], ((0, 0), (0, 0), (1, 0)), constant_values=START)
        encoding = model.encode(before, after, plain)
        logits = model.score(encoding, inputs).logits.astype(jnp.float32)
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


@dataclass(frozen=True)
class MapReinforcement:
    """RAF: where noisy maps give a better caption than the model's own, its maps move to them."""

    base: SelfCritical
    noise: float
    weight: float

    def __call__(
        self, model: CaptionModel, before: Array, after: Array, batch: Batch, context: Context
    ) -> Metrics:
        places, length = model.encode(before, after).places, batch.tokens.shape[-1] - 1
        assert context.key is not None and places is not None
        for_maps, for_words = jax.random.split(jax.random.fold_in(context.key, 1))
        maps = places.astype(jnp.float32).clip(1e-6, 1 - 1e-6)
        noisy = maps + self.noise * jax.random.normal(for_maps, maps.shape)
        noisy = jax.lax.stop_gradient(noisy).clip(0, 1)
        tried = _draw(model, before, after, Context(maps=noisy), length, for_words, 1)
        usual = _draw(model, before, after, INFERENCE, length)
        rewards = self.base.reward(jnp.concatenate([tried, usual], 1), batch.tokens)
        distance = -(noisy * jnp.log(maps) + (1 - noisy) * jnp.log1p(-maps))
        loss = context.mean((rewards[:, 0] - rewards[:, 1])[:, None, None] * distance)
        metrics = self.base(model, before, after, batch, context)
        return metrics | {"loss": metrics["loss"] + self.weight * loss, "map_loss": loss}


def _draw(
    model: CaptionModel,
    before: Array,
    after: Array,
    context: Context,
    length: int,
    key: Array | None = None,
    count: int = 1,
) -> Array:
    """Tokens [B, count, length]. Without a key, the greedy ones."""
    fixed: Any
    fixed, before, after = jax.lax.stop_gradient((model, before, after))
    fixed.eval()
    shared, cache = fixed.start(fixed.encode(before, after, context), count, length)
    step = functools.partial(fixed.step, shared)
    if key is None:
        return greedy_search(step, cache, len(before), length)[:, None]
    return sample(step, cache, jax.random.split(key, len(before)), count, length)
