"""The vision tower and its connector: a picture becomes tokens that the language model reads."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jax import Array

from diffjax.backbones.vit import vit_template
from diffjax.devices import Copies
from diffjax.layers.products import product
from diffjax.models.language.architecture import Architecture, architecture_of
from diffjax.models.language.weights import tower_weights
from diffjax.records import Weights
from diffjax.threads import loaded_once


@functools.partial(jax.jit, static_argnums=0)
def picture_tokens(architecture: Architecture, weights: Weights, pixels: Array) -> Array:
    """uint8 [B, height, width, 3], in whole tokens a side -> [B, rows, columns, width]."""
    tower, block = architecture.tower, architecture.block
    grid = vit_template(tower, tower.layers).build(weights)(pixels.astype(np.float32) / 127.5 - 1)
    batch, rows, columns = len(grid), grid.shape[1] // block, grid.shape[2] // block
    blocks = grid.reshape(batch, rows, block, columns, -1).swapaxes(2, 3)
    tokens = product(blocks.reshape(batch * rows * columns, -1), weights["connector"])
    return tokens.reshape(batch, rows, columns, -1)


@loaded_once
def _copies(source: str) -> Copies:
    return Copies(tower_weights(source))


def look_at(source: str, pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Pictures of one size -> [pictures, tokens, width], by the model that `source` names."""
    architecture, weights = architecture_of(source), _copies(source).here()
    grids = np.concatenate([picture_tokens(architecture, weights, x[None]) for x in pictures])
    return grids.reshape(len(grids), -1, grids.shape[-1])
