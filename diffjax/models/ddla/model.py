"""After DDLA: each sentence is about one cluster of differing pixels, and no one says which."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of
from diffjax.layers.noise import dropout
from diffjax.layers.positions import GridPositions
from diffjax.layers.recurrent import LSTMState
from diffjax.models.attentive_speaker import AttentiveSpeakerModel, Shared
from diffjax.models.interface import INFERENCE, Context, Encoding, Scores, Shapes, on_both_images

if TYPE_CHECKING:
    from diffjax.models.ddla.config import DdlaConfig

_WHOLE_IMAGE = np.array([[[0, 0, 1, 1, 0, 0.5, 0.5]]], np.float32)


@dataclass(frozen=True, kw_only=True)
class ClusteredEncoding(Encoding):
    cells: Array  # [B, clusters, N]: those that each cluster's box touches
    log_prior: Array  # [B, clusters]


class Ddla(AttentiveSpeakerModel):
    def __init__(self, config: DdlaConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.grid = shapes.grid
        self.projection = Linear(2 * shapes.channels, config.width, rngs)
        self.positions = GridPositions(shapes.grid, config.width, rngs, deviation=0.1)
        self.prior = Linear(6, 1, rngs)
        super().__init__(config, shapes.vocabulary_size, rngs)

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        """Training keeps all clusters; inference the likeliest, or that of `proposal_rank`."""
        both = self.projection(cells_of(jnp.concatenate([before, after], -1)))
        memory = jax.nn.relu(both + self.positions()[None])
        given = jnp.zeros((len(before), 1, 7)) if context.proposals is None else context.proposals
        is_real = given.any(-1)
        clusters = jnp.where(is_real[..., None], given, _WHOLE_IMAGE)
        is_real = is_real.at[:, 0].set(is_real[:, 0] | ~is_real.any(-1))

        _, _, width, height, pixels, x, y = jnp.moveaxis(clusters, -1, 0)
        # Roots, which put the area and the pixels on the scale of the lengths.
        looks = jnp.stack([width, height, jnp.sqrt(width * height), jnp.sqrt(pixels), x, y], -1)
        odds = jnp.where(is_real, self.prior(looks)[..., 0], -1e9)
        if context.noise is None:
            rank = 0 if context.proposal_rank is None else context.proposal_rank
            rows = jnp.arange(len(odds))
            clusters, odds = clusters[rows, jnp.argsort(-odds)[rows, rank], None], odds[:, :1]
        return ClusteredEncoding(
            dropout(memory, self.dropout_rate, context.noise),
            cells=self._touched_cells(clusters),
            log_prior=jax.nn.log_softmax(odds),
        )

    def _touched_cells(self, clusters: Array) -> Array:
        def along(start: Array, length: Array, count: int) -> Array:
            edges = jnp.arange(count + 1)[None, None] / count
            return (edges[..., 1:] > start + 1e-6) & (edges[..., :-1] < start + length - 1e-6)

        left, top, width, height = jnp.split(clusters[..., :4], 4, -1)
        rows, columns = along(top, height, self.grid[0]), along(left, width, self.grid[1])
        return (rows[..., None] & columns[..., None, :]).reshape(*clusters.shape[:2], -1)

    def start(self, encoding: Encoding, captions: int, length: int) -> tuple[Shared, LSTMState]:
        assert isinstance(encoding, ClusteredEncoding)
        (memory, keys, _), state = super().start(encoding, captions, length)
        return (memory, keys, encoding.cells), state

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        """Mixes the clusters by how well each has explained the words so far.

        The cross-entropies of a caption's words then sum to -log sum_k prior_k p(caption | k).
        """
        assert isinstance(encoding, ClusteredEncoding)
        (batch, captions, length), clusters = tokens.shape, encoding.cells.shape[1]
        (memory, keys, _), state = self.start(encoding, clusters * captions, length)
        shared = (memory, keys, jnp.repeat(encoding.cells, captions, 1))
        each = self.read(shared, state, jnp.tile(tokens, (1, clusters, 1)), context.noise)
        if clusters == 1:
            return each
        shape = (batch, clusters, captions, length, -1)
        odds = jax.nn.log_softmax(each.logits.astype(jnp.float32)).reshape(shape)
        written = jnp.take_along_axis(odds[..., :-1, :], tokens[:, None, :, 1:, None], -1)
        so_far = jnp.pad(written.cumsum(-2), [(0, 0)] * 3 + [(1, 0), (0, 0)])
        beliefs = jax.nn.log_softmax(encoding.log_prior[..., None, None, None] + so_far, 1)
        attention = (jnp.exp(beliefs) * each.attention.reshape(shape)).sum(1)
        return Scores(jax.nn.logsumexp(beliefs + odds, 1), attention)

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        return on_both_images(attention)
