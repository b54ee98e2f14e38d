"""A change as a whole, in means that hardly move when an image moves by a pixel."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.models.interface import Summary

_EXTENT, _CORE = 0.35, 0.7  # of the way from a calm cell's score to the highest
_SHARPNESS = 12


def summary_of(before: Array, after: Array, scores: Array) -> Summary:
    """From two grids [B, h, w, C], and each cell's logit of change."""
    batch, height, width, channels = before.shape
    scores, grids = (
        scores.reshape(batch, -1),
        [x.reshape(batch, -1, channels) for x in (before, after)],
    )
    calm = jnp.quantile(scores, 0.1, 1, keepdims=True)
    heights = (scores - calm) / (scores.max(1, keepdims=True) - calm + 1e-6)
    extent, core = (jax.nn.sigmoid(_SHARPNESS * (heights - x)) for x in (_EXTENT, _CORE))

    def mean(weights: Array, values: Array) -> Array:
        return (weights[..., None] * values).sum(1) / weights.sum(1, keepdims=True)

    axes = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    places = jnp.asarray(np.stack(axes, -1).reshape(1, -1, 2), jnp.float32)
    centre = mean(core, places)
    spread = mean(core, jnp.square(places - centre[:, None])).sum(1)
    areas = [extent.mean(1), core.mean(1), jax.nn.sigmoid(scores).mean(1) + 0.01]
    lengths = [jnp.linalg.norm(centre, axis=1), jnp.sqrt(spread)]
    geometry = jnp.column_stack([*map(jnp.log, areas), 2 * centre, *(4 * x for x in lengths)])
    scene = jnp.concatenate([grid.mean(1) for grid in grids], -1)
    return Summary(mean(extent, grids[0]), mean(extent, grids[1]), geometry, scene)
