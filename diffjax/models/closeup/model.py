"""A model that looks closely where the pixels differ, and is told where that is.

Its decoder reads close-ups, which carry small changes in a steady scene, and the cells that
changed most, which carry the surroundings, and all of a scene whose light has changed.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, binary_cross_entropy, embedding, layer_norm
from diffjax.layers.cell_scorer import CellScorer, scorer_losses
from diffjax.models.cell_words import CellWordsModel, change_map, most_changed
from diffjax.models.closeup.proposals import MEASURES, PROPOSAL_SIZE
from diffjax.models.closeup.reader import CloseupReader, Closeups
from diffjax.models.closeup.summary import summary_of
from diffjax.models.interface import INFERENCE, Context, Encoding, Loss, Scores, Shapes
from diffjax.vocabulary import UNKNOWN

if TYPE_CHECKING:
    from diffjax.models.closeup.config import CloseupConfig

_DECIDING_CELLS = 3  # few, so that one small change is enough
_REALITIES, _WEIGHT_OF_REALITY = (-4, 8), 4  # limited, so that the cells can outvote the close-ups


@dataclass(frozen=True, kw_only=True)
class _Encoding(Encoding):
    closeups: Closeups


class Closeup(CellWordsModel):
    config: CloseupConfig

    def __init__(self, config: CloseupConfig, shapes: Shapes, rngs: nnx.Rngs):
        super().__init__(config, shapes, rngs)
        self.closeups = CloseupReader(config, shapes.vocabulary_size, rngs)
        self.cell_scorer = CellScorer(shapes.channels, rngs)
        self.scorer = Linear(config.width, 1, rngs)
        self.norm = layer_norm(config.width, rngs)
        self.verdict = embedding(2, config.width, 0.5, rngs)

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        config, (batch, height, width, _) = self.config, before.shape
        noise, proposals = context.noise if config.dropout else None, context.proposals
        if proposals is None:  # as with features that were made elsewhere
            proposals = jnp.zeros((batch, 1, PROPOSAL_SIZE))
        embeddings = self.speaker.embedding.embedding[...]
        closeups = self.closeups(proposals.astype(before.dtype), embeddings, noise)
        reality = closeups.reality.max(-1).astype(jnp.float32)

        scores, of_grid = self.cell_scorer(before, after, noise)
        change = change_map(before, after)
        chosen = most_changed(change * jax.nn.sigmoid(scores), min(config.cells, height * width))
        cells, heads = self.cell_words(before, after, change, chosen, noise)

        of_cells = self.scorer(self.norm(cells))[..., 0].astype(jnp.float32)
        logit = jax.lax.top_k(of_cells, min(_DECIDING_CELLS, chosen.shape[1]))[0].mean(-1)
        steadiness = proposals[:, 0, MEASURES - 1]
        logit += _WEIGHT_OF_REALITY * steadiness * reality.clip(*_REALITIES)
        opinion, losses = (logit + of_grid) / 2, {}
        changed = opinion + (0 if context.change_bias is None else context.change_bias) > 0
        if context.changed is not None:
            # The decoder learns from the truth, and so never learns to doubt what it is told.
            changed = context.changed
            loss = binary_cross_entropy(logit, changed)
            loss += scorer_losses(scores, of_grid, changed, extent_weight=0.5)
            losses["change_loss"] = Loss(context.mean(loss), config.change_weight)
        if noise is not None:
            # A few hundred pairs are soon known by their cells, and then close-ups teach nothing.
            cells *= (noise.keep((batch,), config.cell_dropout) | (reality < 0))[:, None, None]

        column, row = (
            (closeups.centres * np.array([[[width, height]]])).astype(int).transpose(2, 0, 1)
        )
        places = jnp.concatenate(
            [row.clip(max=height - 1) * width + column.clip(max=width - 1), chosen], 1
        )
        words = jnp.concatenate([closeups.words, cells], 1)
        memory = self.encoder(words, self.offset_bias(places, width), noise)
        return _Encoding(
            memory + self.verdict(changed.astype(jnp.int32)).astype(memory.dtype)[:, None],
            jax.nn.one_hot(places, height * width, dtype=memory.dtype),
            heads,
            losses=losses,
            change_logit=opinion,
            summary=summary_of(before, after, scores),
            word_chances=-jnp.expm1(self.closeups.unsaid(closeups, changed)),
            closeups=closeups,
        )

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        assert isinstance(encoding, _Encoding)
        scores, size = (
            super().score(encoding, tokens, context),
            encoding.closeups.evidence.shape[-1],
        )
        said = (jax.nn.one_hot(tokens, size).max((1, 2)) > 0) & (np.arange(size) > UNKNOWN)[None]
        changed = jnp.ones(len(said), bool) if context.changed is None else context.changed
        loss = context.mean(self.closeups.word_losses(encoding.closeups, said, changed))
        losses = {"word_loss": Loss(loss, self.config.word_weight)}
        return Scores(scores.logits, scores.attention, losses)
