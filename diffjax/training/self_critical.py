"""Self-critical training: samples that score above their pair's others are made likelier."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.inference.decoding.search import greedy_search, sample
from diffjax.models.interface import CaptionModel, Context, Encoding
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
        fixed, *grids = self.fixed(model, before, after)
        samples = self.draw(fixed, fixed.encode(*grids, plain), length, context.key, _SAMPLES)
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
        reward = context.mean(rewards)
        return {"caption_loss": metrics["loss"]} | metrics | {"loss": loss, "reward": reward}

    @staticmethod
    def draw(
        model: CaptionModel,
        encoding: Encoding,
        length: int,
        key: Array | None = None,
        count: int = 1,
    ) -> Array:
        """Tokens [B, count, length]. Without a key, the greedy ones."""
        shared, cache = model.start(encoding, count, length)
        step, batch = functools.partial(model.step, shared), len(encoding.memory)
        if key is None:
            return greedy_search(step, cache, batch, length)[:, None]
        return sample(step, cache, jax.random.split(key, batch), count, length)

    @staticmethod
    def fixed(model: CaptionModel, before: Array, after: Array) -> tuple[Any, Array, Array]:
        """Copies to draw from, which have neither gradients nor dropout."""
        copy: Any
        copy, before, after = jax.lax.stop_gradient((model, before, after))
        copy.eval()
        return copy, before, after
