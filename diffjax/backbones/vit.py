"""The vision transformer behind DINOv2, SigLIP and CLIP, at any image size."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from diffjax.backbones.architectures import VitArchitecture
from diffjax.layers.attention import MultiHeadAttention
from diffjax.layers.basic import Linear
from diffjax.layers.products import narrowed
from diffjax.layers.template import Template
from diffjax.records import Weights

_ACTIVATIONS = {
    "gelu": lambda x: x * 0.5 * (1 + jax.lax.erf(x * 0.5**0.5)),
    "tanh_gelu": jax.nn.gelu,
    "quick_gelu": lambda x: x * jax.nn.sigmoid(1.702 * x),
}


def _bicubic_matrix(inputs: int, outputs: int) -> np.ndarray:
    """PyTorch's bicubic resizing; `jax.image.resize` has another kernel, and antialiases."""
    a = -0.75
    centres = (np.arange(outputs)[:, None] + 0.5) * inputs / outputs - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    t = np.abs(centres - taps)
    near, far = ((a + 2) * t - (a + 3)) * t**2 + 1, a * (((t - 5) * t + 8) * t - 4)
    matrix = np.zeros((outputs, inputs), np.float32)
    rows = np.arange(outputs)[:, None]
    np.add.at(matrix, (rows, taps.clip(0, inputs - 1)), np.where(t <= 1, near, far))
    return matrix


def _corner_matrix(inputs: int, outputs: int) -> np.ndarray:
    return np.eye(outputs, inputs, dtype=np.float32)


def _norm(architecture: VitArchitecture, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(architecture.width, epsilon=architecture.epsilon, rngs=rngs)


class Layer(nnx.Module):
    def __init__(self, architecture: VitArchitecture, rngs: nnx.Rngs):
        width, hidden = architecture.width, round(architecture.expansion * architecture.width)
        self.activation = architecture.activation
        self.attention_norm = _norm(architecture, rngs)
        self.attention = MultiHeadAttention(width, architecture.heads, 0.0, rngs)
        self.feed_forward_norm = _norm(architecture, rngs)
        self.expand = Linear(width, hidden, rngs)
        self.contract = Linear(hidden, width, rngs)
        self.attention_gain, self.feed_forward_gain = (
            nnx.Param(jnp.ones(width)) if architecture.layer_scale else None for _ in range(2)
        )

    def __call__(self, x: Array) -> Array:
        def add(x: Array, update: Array, gain: nnx.Param | None) -> Array:
            return x + (update if gain is None else update * gain[...][None, None])

        entered = self.attention_norm(x)
        update, _ = self.attention(entered, self.attention.keys_values(entered))
        x = add(x, update, self.attention_gain)
        hidden = _ACTIVATIONS[self.activation](self.expand(self.feed_forward_norm(x)))
        return add(x, self.contract(hidden), self.feed_forward_gain)


class VisionTransformer(nnx.Module):
    """Only the first `depth` layers are built."""

    def __init__(self, architecture: VitArchitecture, depth: int, *, rngs: nnx.Rngs):
        self.architecture = architecture
        width, side = architecture.width, architecture.positions
        self.patches = Linear(3 * architecture.patch**2, width, rngs)
        self.positions = nnx.Param(0.02 * rngs.params.normal((side, side, width)))
        # It holds its own position, which is never resized.
        self.class_token = nnx.Param(jnp.zeros(width)) if architecture.class_token else None
        self.first_norm = _norm(architecture, rngs) if architecture.norm_first else None
        self.layers = nnx.List([Layer(architecture, rngs) for _ in range(depth)])
        self.last_norm = None if architecture.norm_first else _norm(architecture, rngs)

    def __call__(self, images: Array, rematerialise: bool = False) -> Array:
        """Normalised images [batch, height, width, 3] -> the patches' tokens as a grid."""
        patch, side = self.architecture.patch, self.architecture.positions
        batch, rows, columns = len(images), images.shape[1] // patch, images.shape[2] // patch
        pieces = images.reshape(batch, rows, patch, columns, 3 * patch).swapaxes(2, 3)
        reading = _corner_matrix if self.architecture.cuts_positions else _bicubic_matrix
        down, across = (reading(side, size).astype(images.dtype) for size in (rows, columns))
        lines = jnp.matmul(down, self.positions[...].reshape(side, -1))
        positions = jnp.matmul(across[None], lines.reshape(rows, side, -1))
        x = self.patches(pieces.reshape(batch, rows * columns, -1))
        x = x + positions.reshape(1, rows * columns, -1)
        if self.class_token is not None:
            x = jnp.concatenate([jnp.broadcast_to(self.class_token[...], x[:, :1].shape), x], 1)
        if self.first_norm is not None:
            x = self.first_norm(x)
        for layer in self.layers:
            x = jax.checkpoint(layer.__call__)(x) if rematerialise else layer(x)
        if self.last_norm is not None:
            x = self.last_norm(x)
        return x[:, -rows * columns :].reshape(batch, rows, columns, -1)


def narrowed_layers(weights: Weights) -> Weights:
    """For frozen use. The first product is kept exact, since it holds the pixels."""
    return {
        name: narrowed(array) if name.startswith("layers.") and array.ndim == 2 else array
        for name, array in weights.items()
    }


@functools.cache
def vit_template(architecture: VitArchitecture, depth: int) -> Template[VisionTransformer]:
    return Template(lambda rngs: VisionTransformer(architecture, depth, rngs=rngs))
