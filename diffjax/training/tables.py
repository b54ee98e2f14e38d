"""A table with a row for each image, split among the devices, and the lookup of a batch in it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import NamedSharding

_BYTES_PER_UPLOAD = 2**28
_BYTES_FOR_THE_STEP = 16e9  # twice what the papers' largest steps take


@dataclass(frozen=True)
class Table:
    """Its row i is `source[rows[i]]`. The source may be mapped from disk, and exceed memory."""

    source: np.ndarray
    rows: np.ndarray

    @property
    def row_bytes(self) -> int:
        return self.source[0].nbytes

    def fits(self, devices: int) -> bool:
        """Whether each of so many accelerators can spare its share."""
        device = jax.local_devices()[0]
        memory = (device.memory_stats() or {}).get("bytes_limit", 0)
        spare = max(memory / 3, memory - _BYTES_FOR_THE_STEP)
        return device.platform != "cpu" and len(self.rows) * self.row_bytes / devices < spare

    def placed(self, by_device: NamedSharding) -> Array:
        """[devices, rows of each, ...]. It goes there in pieces, so the host never holds it."""
        devices, shape = by_device.num_devices, self.source.shape[1:]
        rows = np.resize(self.rows, (devices, -(-len(self.rows) // devices)))
        table = jnp.zeros((*rows.shape, *shape), self.source.dtype, device=by_device)
        size = max(1, _BYTES_PER_UPLOAD // (devices * self.row_bytes))
        for first in range(0, rows.shape[1], size):
            part = rows[:, first : first + size]
            piece = jax.make_array_from_callback(part.shape + shape, by_device, self._reader(part))
            table = _written(table, piece, first).block_until_ready()
        return table

    def _reader(self, rows: np.ndarray) -> Callable[..., np.ndarray]:
        return lambda index: self.source[rows[index[0]]]


@functools.partial(jax.jit, donate_argnums=0)
def _written(table: Array, piece: Array, first: int) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(table, piece, first, 1)


def look_up(share: Array, rows: Array, axis_name: str | None) -> Array:
    """On one device: its share of the table, and the rows that its share of the batch needs."""
    if axis_name is None:
        return share[rows]
    # Each device offers every other what it holds of their rows, and zeros for the rest.
    owners, places = jnp.divmod(jax.lax.all_gather(rows, axis_name, tiled=True), len(share))
    is_own = jnp.expand_dims(owners == jax.lax.axis_index(axis_name), range(1, share.ndim))
    return jax.lax.psum_scatter(jnp.where(is_own, share[places], 0), axis_name, tiled=True)
