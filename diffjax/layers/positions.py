"""Position encodings for sequences and for grids."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.layers.basic import embedding


def add_sinusoids(x: Array, start: Array | int = 0) -> Array:
    """Adds positions start, start + 1, ... to x [..., length, width]; sin and cos interleave."""
    length, width = x.shape[-2:]
    channel = np.arange(width)
    rates = (10000.0 ** (-(channel - channel % 2) / width)).astype(np.float32)
    angles = (start + jnp.arange(length))[:, None] * rates[None]
    table = jnp.where((channel % 2 == 0)[None], jnp.sin(angles), jnp.cos(angles))
    table = jax.lax.optimization_barrier(table.astype(x.dtype))  # or it is computed for each row
    return x + jnp.broadcast_to(table, x.shape)


def append_coordinates(grid: Array) -> Array:
    """Appends the channels x = 2j/w - 1 and y = 2i/h - 1 to [batch, h, w, C]."""
    batch, height, width, _ = grid.shape
    x, y = np.meshgrid(2 * np.arange(width) / width - 1, 2 * np.arange(height) / height - 1)
    coordinates = jnp.asarray(np.stack([x, y], -1), grid.dtype)
    return jnp.concatenate([grid, jnp.broadcast_to(coordinates, (batch, height, width, 2))], -1)


class GridPositions(nnx.Module):
    """A learned position for each cell: its column's embedding joined to its row's."""

    def __init__(self, grid: tuple[int, int], width: int, rngs: nnx.Rngs, deviation: float = 1.0):
        self.rows = embedding(grid[0], width // 2, deviation, rngs)
        self.columns = embedding(grid[1], width - width // 2, deviation, rngs)

    def __call__(self) -> Array:
        """[cells, width], row by row."""
        rows, columns = self.rows.embedding[...], self.columns.embedding[...]
        return jnp.concatenate(
            [jnp.tile(columns, (len(rows), 1)), jnp.repeat(rows, len(columns), axis=0)], -1
        )
