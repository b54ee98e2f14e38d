"""Outlines from a backbone's cells, as the masks of training taught them."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.detection.evidence import FINENESS, KINDS, cells_of, enlarged, graded
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.layers.basic import Linear
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.template import Template
from diffjax.records import Region, Weights

_WIDTH, _BLOCKS = 64, 2
# Masks are few, and the network would learn them by heart.
_CHANNEL_DROPOUT, _CELL_DROPOUT = 0.5, 0.1
_CORE_CHANCE = 0.9
_RARE = -2.0  # the logit that a pixel starts with


def _neighbourhoods(cells: Array) -> Array:
    """A product with these is a 3x3 convolution, and quicker to train on a CPU."""
    _, height, width, _ = cells.shape
    padded = jnp.pad(cells, [(0, 0), (1, 1), (1, 1), (0, 0)])
    near = [padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]
    return jnp.concatenate(near, -1)


class OutlineNetwork(nnx.Module):
    def __init__(self, channels: int, rngs: nnx.Rngs):
        self.narrow = Linear(channels, _WIDTH, rngs)
        self.join = Linear(3 * _WIDTH, _WIDTH, rngs)
        self.blocks = nnx.List([Linear(9 * _WIDTH, _WIDTH, rngs) for _ in range(_BLOCKS)])
        self.pixels = Linear(_WIDTH, FINENESS**2, rngs)

    def __call__(self, grids: Array, noise: Noise | None = None) -> Array:
        """Both images' cells [B, 2, h, w, C] -> the logits of finer pixels [B, H, W]."""
        grids = grids * dropout(jnp.ones_like(grids[:, :1, :1, :1]), _CHANNEL_DROPOUT, noise)
        narrow = jax.nn.relu(self.narrow(grids))
        narrow = narrow * dropout(jnp.ones_like(narrow[..., :1]), _CELL_DROPOUT, noise)
        before, after = narrow[:, 0], narrow[:, 1]
        x = jax.nn.relu(self.join(jnp.concatenate([before, after, jnp.abs(after - before)], -1)))
        for block in self.blocks:
            x = x + jax.nn.relu(block(_neighbourhoods(x))) / 2
        batch, height, width, _ = x.shape
        pixels = self.pixels(x).reshape(batch, height, width, FINENESS, FINENESS).swapaxes(2, 3)
        return pixels.reshape(batch, height * FINENESS, width * FINENESS) + _RARE


@functools.cache
def outline_template(channels: int) -> Template[OutlineNetwork]:
    return Template(functools.partial(OutlineNetwork, channels))


@jax.jit
def _chances(members: Weights, normaliser: Normaliser, grids: Array) -> Array:
    """In both orders, so that a thing is outlined when it goes, though masks showed it coming."""
    grids, template = normalise(normaliser, grids), outline_template(grids.shape[-1])
    both = jnp.stack([grids, grids[::-1]])
    logits = jax.lax.map(lambda weights: template.build(weights)(both), members)
    return jax.nn.sigmoid(logits).mean(0).max(0)


class Outliner:
    """`weights` are those of several networks, stacked, and the chance at an `edge`."""

    def __init__(self, weights: Weights, normaliser: Normaliser):
        self.weights, self._normaliser = weights, normaliser
        self._members = jax.device_put({k: v for k, v in weights.items() if k != "edge"})

    def chances(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.asarray(_chances(self._members, self._normaliser, np.stack([before, after])))

    def evidence(
        self, before: np.ndarray, after: np.ndarray, found: Sequence[Region]
    ) -> np.ndarray:
        """Each pixel takes the kind of the nearest region that the detector has `found`."""
        from scipy import ndimage  # which is slow to import

        edge, cells = float(self.weights["edge"]), cells_of(found, (len(after), after.shape[1]))
        shares = np.full(cells.shape, 1 / len(KINDS))
        if cells.any():
            nearest = ndimage.distance_transform_edt(~cells.any(-1), return_indices=True)[1]
            shares = np.eye(len(KINDS))[cells.argmax(-1)[*nearest]]
        marks = edge, (3 * edge + 1) / 4, _CORE_CHANCE, 1
        return enlarged(shares) * graded(self.chances(before, after), *marks)[..., None]
