"""After M-VAM: a cell that has no match anywhere in the other image has changed."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of, layer_norm, softmax
from diffjax.layers.positions import GridPositions
from diffjax.models.dynamic_speaker import DynamicSpeakerModel
from diffjax.models.interface import INFERENCE, Context, Encoding, Shapes

if TYPE_CHECKING:
    from diffjax.models.mvam.config import MvamConfig


class Mvam(DynamicSpeakerModel):
    def __init__(self, config: MvamConfig, shapes: Shapes, rngs: nnx.Rngs):
        width = config.width
        self.projection = Linear(shapes.channels, width, rngs)
        self.log_sharpness = nnx.Param(jnp.full((), math.log(10), jnp.float32))
        self.slope = nnx.Param(jnp.full((), 10, jnp.float32))
        self.offset = nnx.Param(jnp.full((), -8, jnp.float32))
        self.positions = GridPositions(shapes.grid, width, rngs, deviation=0.1)
        self.norms = nnx.List([layer_norm(width, rngs) for _ in range(5)])
        super().__init__(config, len(self.norms), width, shapes.vocabulary_size, rngs)

    def encode(
        self, before: Array, after: Array, context: Context = INFERENCE, maps: Array | None = None
    ) -> Encoding:
        """`places` [B, 2, N] is the chance that each cell has changed, unless `maps` gives it.

        The memory is what changed in either image, what stayed in either, and their difference.
        """
        cells = self.projection(jnp.stack([cells_of(before), cells_of(after)], 1))
        directions = cells * jax.lax.rsqrt(jnp.square(cells).sum(-1, keepdims=True) + 1e-6)
        cosines = directions[:, 0] @ directions[:, 1].swapaxes(1, 2)
        cosines = jnp.stack([cosines, cosines.swapaxes(1, 2)], 1)
        matching = softmax(jnp.exp(self.log_sharpness[...]) * cosines)
        changed = jax.nn.sigmoid(-(self.slope[...] * cosines.max(-1) + self.offset[...]))
        if maps is not None:
            changed = maps.astype(changed.dtype)

        def pooled(weights: Array, values: Array) -> Array:
            return jnp.einsum("bin,binw->ibw", weights, values) / weights.shape[-1]

        placed = cells + self.positions()[None, None]
        lost, gained = pooled(changed, cells - matching @ cells[:, ::-1])
        vectors = [*pooled(changed, placed), *pooled(1 - changed, placed), gained - lost]
        memory = jnp.stack([norm(x) for norm, x in zip(self.norms, vectors, strict=True)], 1)
        return Encoding(memory, changed, matching=matching)

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        """Each vector's share, spread over the cells that it was pooled from."""
        assert encoding.places is not None
        changed, stayed = (
            (x / (x.sum(-1, keepdims=True) + 1e-9))[:, None, None]
            for x in (encoding.places, 1 - encoding.places)
        )
        of_changes = attention[..., :2] + attention[..., 4:] / 2
        return of_changes[..., None] * changed + attention[..., 2:4, None] * stayed
