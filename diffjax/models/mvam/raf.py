"""RAF: where noisy maps give a better caption than the model's own, its maps move to them."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.models.interface import CaptionModel, Context


@dataclass(frozen=True)
class MapReinforcement:
    base: Any  # the self-critical objective
    noise: float
    weight: float

    def __call__(
        self, model: CaptionModel, before: Array, after: Array, batch: Any, context: Context
    ) -> dict[str, Array]:
        places, length = model.encode(before, after).places, batch.tokens.shape[-1] - 1
        assert context.key is not None and places is not None
        for_maps, for_words = jax.random.split(jax.random.fold_in(context.key, 1))
        maps = places.astype(jnp.float32).clip(1e-6, 1 - 1e-6)
        noisy = maps + self.noise * jax.random.normal(for_maps, maps.shape)
        noisy = jax.lax.stop_gradient(noisy).clip(0, 1)
        fixed, *grids = self.base.fixed(model, before, after)
        tried = self.base.draw(fixed, fixed.encode(*grids, maps=noisy), length, for_words)
        usual = self.base.draw(fixed, fixed.encode(*grids), length)
        rewards = self.base.reward(jnp.concatenate([tried, usual], 1), batch.tokens)
        distance = -(noisy * jnp.log(maps) + (1 - noisy) * jnp.log1p(-maps))
        loss = context.mean((rewards[:, 0] - rewards[:, 1])[:, None, None] * distance)
        metrics = self.base(model, before, after, batch, context)
        return metrics | {"loss": metrics["loss"] + self.weight * loss, "map_loss": loss}
