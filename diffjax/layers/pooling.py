"""Pooling a grid to a chosen number of cells."""

import jax.numpy as jnp
import numpy as np
from jax import Array


def _pooling_matrix(inputs: int, outputs: int) -> np.ndarray:
    matrix = np.zeros((outputs, inputs), np.float32)
    for i in range(outputs):
        first, last = i * inputs // outputs, -(-(i + 1) * inputs // outputs)
        matrix[i, first:last] = 1 / (last - first)
    return matrix


def adaptive_average_pool(x: Array, size: tuple[int, int]) -> Array:
    """PyTorch's adaptive pooling of [batch, height, width, C], which can also enlarge."""
    if x.shape[1:3] == size:
        return x
    rows, columns = (_pooling_matrix(*sizes) for sizes in zip(x.shape[1:3], size, strict=True))
    return jnp.einsum("ih,jw,bhwc->bijc", rows.astype(x.dtype), columns.astype(x.dtype), x)
