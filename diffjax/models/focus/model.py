"""Difference attention with a readout that keeps the cells that changed most as visual words."""

import jax
from jax import Array

from diffjax.models.cell_words import CellWordsModel, change_map, most_changed
from diffjax.models.interface import INFERENCE, Context, Encoding


class Focus(CellWordsModel):
    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        _, height, width, _ = before.shape
        change = change_map(before, after)
        chosen = most_changed(change, min(self.config.cells, height * width))
        words, heads = self.cell_words(before, after, change, chosen, context.noise)
        return Encoding(
            memory=self.encoder(words, self.offset_bias(chosen, width), context.noise),
            places=jax.nn.one_hot(chosen, height * width, dtype=words.dtype),
            heads=heads,
        )
