"""Scores each cell for change, and learns that from nothing but whether each pair changed.

Every step treats the two images alike, so a building that is torn down scores as one that is
built, even if training showed only the latter.
"""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, binary_cross_entropy
from diffjax.layers.noise import Noise, dropout

_NARROW, _HIDDEN = 32, 48
_DECIDING_CELLS = 6  # few, so that one small change is enough
_DROPOUT = 0.1
_SHARPNESS = 2.0
COSINE_GAIN = 4.0  # one number beside hundreds would otherwise be found late


def cosine(before: Array, after: Array) -> Array:
    """[..., C] twice -> [..., 1]."""

    def dot(a: Array, b: Array) -> Array:
        return (a * b).astype(jnp.float32).sum(-1, keepdims=True)

    scale = jax.lax.rsqrt(dot(before, before) * dot(after, after) + 1e-6)
    return (dot(before, after) * scale).astype(before.dtype)


def _blurred(cells: Array) -> Array:
    padded = jnp.pad(cells, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


class CellScorer(nnx.Module):
    def __init__(self, channels: int, rngs: nnx.Rngs):
        self.narrow = Linear(channels, _NARROW, rngs)
        self.join = Linear(4 * _NARROW + 1, _HIDDEN, rngs)
        self.score = Linear(_HIDDEN, 1, rngs)

    def __call__(
        self, before: Array, after: Array, noise: Noise | None = None
    ) -> tuple[Array, Array]:
        """Two grids [B, h, w, C] -> logits of the cells [B, h, w], and of the pairs [B]."""
        distance = COSINE_GAIN * (1 - cosine(before, after))
        kept = dropout(jnp.ones_like(before[:, :1, :1]), _DROPOUT, noise)  # alike in both images
        one, other = self.narrow(before * kept), self.narrow(after * kept)
        gap = one - other
        local = gap - gap.mean((1, 2), keepdims=True)  # without what the light did to all cells
        parts = [jnp.abs(gap), jnp.abs(local), one * other, one + other, distance]
        hidden = jax.nn.relu(self.join(jnp.concatenate(parts, -1)))
        cells = _SHARPNESS * (_blurred(self.score(hidden)[..., 0].astype(jnp.float32)) - 1)
        flat = cells.reshape(len(cells), -1)
        return cells, jax.lax.top_k(flat, min(_DECIDING_CELLS, flat.shape[1]))[0].mean(-1)


def scorer_losses(
    cells: Array, pairs: Array, changed: Array, extent_weight: Array | float
) -> Array:
    """Each pair's loss [B], from what `CellScorer` gives.

    Taught by its highest cells alone, a scorer marks a few spots of a change and not its extent.
    So every cell also takes its pair's label, with `extent_weight`.
    """
    # Most cells of a changed pair have not changed, so these are judged more softly and kindly.
    of_cells = binary_cross_entropy(cells / _SHARPNESS + 1, changed[:, None, None]).mean((1, 2))
    return binary_cross_entropy(pairs, changed) + extent_weight * of_cells
