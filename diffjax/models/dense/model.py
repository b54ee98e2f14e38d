"""A model for photographs, in which light and season change every cell.

No raw difference says where to look there, so every cell is compared by learned weights. Two
scorers, which err on different pairs, decide whether anything changed, and tell the decoder.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, binary_cross_entropy, cells_of, embedding, layer_norm
from diffjax.layers.cell_scorer import COSINE_GAIN, CellScorer, cosine, scorer_losses
from diffjax.layers.difference_attention import DifferenceAttention
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.positions import GridPositions
from diffjax.layers.transformer import TransformerEncoder
from diffjax.models.interface import INFERENCE, Context, Encoding, Loss, Shapes
from diffjax.models.spoken import SpeakerModel, block_of, tied_speaker

if TYPE_CHECKING:
    from diffjax.models.dense.config import DenseConfig

DECIDING_REGIONS = 3  # few, so that one small change is enough


def region_maxima(grid: Array, side: int) -> Array:
    """Non-negative [B, h, w, C] -> the maxima of its side x side blocks, centred on the grid."""
    gaps = [-size % side for size in grid.shape[1:3]]
    grid = jnp.pad(grid, [(0, 0), *((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)])
    batch, height, width, channels = grid.shape
    return grid.reshape(batch, height // side, side, width // side, side, channels).max((2, 4))


class Comparer(nnx.Module):
    """Describes what happened at each cell, with the same weights for both images and all cells."""

    def __init__(self, config: DenseConfig, channels: int, rngs: nnx.Rngs):
        self.config, narrow = config, config.width // 2
        self.narrow = Linear(channels, narrow, rngs)
        self.attention = (
            DifferenceAttention(narrow, 2, scaled=True, rngs=rngs)
            if config.difference_attention
            else None
        )
        self.gate = Linear(2 * narrow, narrow, rngs)
        self.join = Linear(4 * narrow + 1, config.width, rngs)

    def __call__(self, before: Array, after: Array, noise: Noise | None) -> Array:
        likeness = COSINE_GAIN * cosine(before, after)
        before, after = self.narrow(before), self.narrow(after)
        if self.attention is not None:
            attended, _ = self.attention(before, after)
            before, after = (attended[:, i].reshape(before.shape) for i in (0, 1))
        shared = jax.nn.sigmoid(self.gate(jnp.concatenate([before, after], -1))) * before * after
        parts = jnp.concatenate([before, after, jnp.abs(after - before), shared, likeness], -1)
        return jax.nn.relu(self.join(dropout(parts, self.config.dropout, noise)))


class Dense(SpeakerModel):
    def __init__(self, config: DenseConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.config, self.grid = config, shapes.grid
        self.side = -(-max(shapes.grid) // config.regions)
        width = config.width
        self.comparer = Comparer(config, shapes.channels, rngs)
        self.norm = layer_norm(width, rngs)
        self.scorer = Linear(width, 1, rngs)
        self.cell_scorer = CellScorer(shapes.channels, rngs)
        self.verdict = embedding(2, width, 0.5, rngs)
        self.positions = GridPositions((config.regions,) * 2, width, rngs, deviation=0.1)
        self.encoder = TransformerEncoder(block_of(config), config.encoder_layers, rngs)
        self.speaker = tied_speaker(config, shapes, rngs)

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        config, noise = self.config, context.noise
        regions = region_maxima(self.comparer(before, after, noise), self.side)
        _, rows, columns, _ = regions.shape
        words = self.norm(cells_of(regions))
        scores = self.scorer(words)[..., 0].astype(jnp.float32)
        logit = jax.lax.top_k(scores, min(DECIDING_REGIONS, rows * columns))[0].mean(-1)
        cells, second_opinion = self.cell_scorer(before, after, noise if config.dropout else None)

        opinion = (logit + second_opinion) / 2
        bias = 0 if context.change_bias is None else context.change_bias
        changed, losses = opinion + bias > 0, {}
        if context.changed is not None:
            # The decoder learns from the truth, and so never learns to doubt what it is told.
            changed = context.changed
            loss = binary_cross_entropy(logit, changed)
            loss += scorer_losses(cells, second_opinion, changed, extent_weight=0.5)
            losses["change_loss"] = Loss(context.mean(loss), config.change_weight)

        # Spread over the whole table, so that a position means the same at any image size.
        down, across = (np.arange(size) * config.regions // size for size in (rows, columns))
        slots = (down[:, None] * config.regions + across).ravel()
        words = dropout(words, config.dropout, noise) + self.positions()[slots][None]
        memory = self.encoder(words, noise=noise)
        verdict = self.verdict(changed.astype(jnp.int32)).astype(memory.dtype)
        places = self._cells_of_regions()
        return Encoding(memory + verdict[:, None], places, losses=losses, change_logit=opinion)

    def _cells_of_regions(self) -> Array:
        """[1, regions, cells]: each region's share in each cell."""
        row, column = (
            (np.arange(size) + -size % self.side // 2) // self.side for size in self.grid
        )
        owner = (row[:, None] * (column[-1] + 1) + column).ravel()
        inside = np.arange(owner[-1] + 1)[:, None] == owner
        return jnp.asarray(inside[None] / self.side**2, jnp.float32)
