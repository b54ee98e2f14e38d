"""Visual words from chosen cells of a grid, through difference attention.

The paper flattens each attended grid through one huge matrix, which must learn what a thing
looks like anew at every position. Here one small reader serves all cells of both images.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, layer_norm, rows_of, softmax
from diffjax.layers.difference_attention import DifferenceAttention
from diffjax.layers.draws import normal
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.positions import GridPositions
from diffjax.layers.transformer import TransformerEncoder
from diffjax.models.config import CellWordsConfig
from diffjax.models.interface import Shapes
from diffjax.models.spoken import SpeakerModel, block_of, tied_speaker

LOOK_RADIUS = 1  # a word reads the features of 3x3 cells
CHANGE_RADIUS = 3  # and how much each of 7x7 cells changed
MAX_OFFSET = 6  # cells further apart than this share one attention bias


def change_map(before: Array, after: Array) -> Array:
    """How much each cell changed: [B, h, w, C] -> [B, h, w]."""
    return jnp.square((after - before).astype(jnp.float32)).mean(-1)


def most_changed(change: Array, count: int) -> Array:
    """Indices [B, count] of the cells whose 3x3 surroundings changed most."""
    smoothed = jax.lax.reduce_window(change, 0.0, jax.lax.add, (1, 3, 3), (1, 1, 1), "SAME")
    return jax.lax.top_k(smoothed.reshape(len(change), -1), count)[1]


def neighbourhoods(grid: Array, chosen: Array, radius: int) -> Array:
    """[B, h, w, C] and [B, M] -> [B, M, (2 radius + 1)^2, C]; the border repeats outwards."""
    batch, height, width, channels = grid.shape
    down, right = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, 1, 1, -1)
    rows = jnp.clip(chosen[..., None] // width + down, 0, height - 1)
    columns = jnp.clip(chosen[..., None] % width + right, 0, width - 1)
    flat = (np.arange(batch)[:, None, None] * height + rows) * width + columns
    return grid.reshape(-1, channels).at[flat].get(mode="promise_in_bounds")


class Reader(nnx.Module):
    """Says what stands at a cell, in the same way for both images and all positions."""

    def __init__(self, channels: int, width: int, dropout_rate: float, rngs: nnx.Rngs):
        self.dropout_rate = dropout_rate
        self.narrow = Linear(channels, width // 2, rngs)
        self.surroundings = Linear((2 * LOOK_RADIUS + 1) ** 2 * (width // 2), width, rngs)
        self.centre = Linear(channels, width, rngs)
        self.norm = layer_norm(width, rngs)

    def __call__(self, patches: Array, noise: Noise | None) -> Array:
        """[..., 9, C] -> [..., width]."""
        narrow = dropout(jax.nn.relu(self.narrow(patches)), self.dropout_rate, noise)
        around = self.surroundings(narrow.reshape(*narrow.shape[:-2], -1))
        return self.norm(around + self.centre(patches[..., patches.shape[-2] // 2, :]))


class Matcher(nnx.Module):
    """Finds each cell's counterpart in the other image, wherever the camera has put it."""

    def __init__(self, width: int, rngs: nnx.Rngs):
        # One projection for queries and keys makes this a similarity from the first step.
        self.likeness = Linear(width, width, rngs)
        self.unmatched = Linear(width, width, rngs)

    def __call__(self, both: Array) -> Array:
        """[B, 2, M, width] -> what the counterparts leave unexplained, in the same shape."""
        keys = self.likeness(both)
        weights = softmax(keys @ keys[:, ::-1].swapaxes(-1, -2) * keys.shape[-1] ** -0.5)
        return jax.nn.relu(self.unmatched(both - weights @ both[:, ::-1]))


class OffsetBias(nnx.Module):
    """An attention bias for each head, by how many rows and columns lie between two cells."""

    def __init__(self, heads: int, rngs: nnx.Rngs):
        self.table = nnx.Param(normal(rngs.params(), (2, 2 * MAX_OFFSET + 1, heads)))

    def __call__(self, chosen: Array, grid_width: int) -> Array:
        places = jnp.stack(jnp.divmod(chosen, grid_width), -1)
        offsets = jnp.clip(places[:, None] - places[:, :, None], -MAX_OFFSET, MAX_OFFSET)
        table = self.table[...]
        which = jax.nn.one_hot(offsets + MAX_OFFSET, table.shape[1], dtype=table.dtype)
        return jnp.einsum("bqkao,aoh->bhqk", which, table)


class CellWordsModel(SpeakerModel):
    """Subclasses choose the cells, and write `encode`."""

    def __init__(self, config: CellWordsConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.config = config
        width, channels = config.width, shapes.channels
        self.attention = DifferenceAttention(
            channels,
            config.heads,
            keys="difference" if config.difference_attention else "none",
            scaled=True,
            rngs=rngs,
        )
        self.read_trajectory = Linear(config.heads * channels, width, rngs)
        self.reader = Reader(channels, width, config.dropout, rngs)
        self.matcher = Matcher(width, rngs) if config.match else None
        self.read_change = Linear((2 * CHANGE_RADIUS + 1) ** 2, width, rngs)
        self.to_word = Linear((7 if config.match else 5) * width, width, rngs)
        self.positions = GridPositions(shapes.grid, width, rngs, deviation=0.1)
        self.offset_bias = OffsetBias(config.attention_heads, rngs)
        self.encoder = TransformerEncoder(block_of(config), config.encoder_layers, rngs)
        self.speaker = tied_speaker(config, shapes, rngs)

    def cell_words(
        self, before: Array, after: Array, change: Array, chosen: Array, noise: Noise | None
    ) -> tuple[Array, Array | None]:
        """A word [B, M, width] for each chosen cell, and what each head attended to [B, H, N]."""
        attended, weights = self.attention(before, after, at=chosen)
        along = attended.swapaxes(1, 2).reshape(*chosen.shape, -1)
        seen_before, seen_after = (
            self.reader(neighbourhoods(grid, chosen, LOOK_RADIUS), noise)
            for grid in (before, after)
        )
        amounts = neighbourhoods(jnp.log1p(change)[..., None], chosen, CHANGE_RADIUS)[..., 0]
        parts = [
            jax.nn.relu(seen_before),
            jax.nn.relu(seen_after),
            jax.nn.relu(seen_after - seen_before),
            jax.nn.relu(self.read_trajectory(along)),
            jax.nn.relu(self.read_change(amounts.astype(before.dtype))),
        ]
        if self.matcher is not None:
            unmatched = self.matcher(jnp.stack([seen_before, seen_after], 1))
            parts += [unmatched[:, 0], unmatched[:, 1]]

        words = self.to_word(dropout(jnp.concatenate(parts, -1), self.config.dropout, noise))
        words += rows_of(self.positions(), chosen)
        return words, None if weights is None else weights.mean(2)
