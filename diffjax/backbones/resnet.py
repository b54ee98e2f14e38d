"""ImageNet ResNets in torchvision's form, with BatchNorm's statistics frozen."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.backbones.architectures import RESNET_ARCHITECTURES
from diffjax.layers.products import narrow_convolution, narrowed
from diffjax.layers.template import Template
from diffjax.records import Weights

_LAYOUT = ("NHWC", "HWIO", "NHWC")


def _stem_convolution(x: Array, kernel: Array) -> Array:
    """7x7 with stride 2, as 4x4 over blocks of 2x2 pixels: three channels fill no vector unit."""

    def blocks(a: Array) -> Array:
        count, height, width, _ = a.shape
        a = a.reshape(count, height // 2, 2, width // 2, -1).swapaxes(2, 3)
        return a.reshape(count, height // 2, width // 2, -1)

    x = jnp.pad(x, [(0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)])
    filters = jnp.pad(jnp.moveaxis(kernel, -1, 0), [(0, 0), (1, 0), (1, 0), (0, 0)])
    kernel = jnp.moveaxis(blocks(filters), 0, -1)
    return jax.lax.conv_general_dilated(
        blocks(x), kernel, (1, 1), [(2, 1)] * 2, dimension_numbers=_LAYOUT
    )


def _max_pool(x: Array) -> Array:
    """3x3 with stride 2. Slices are vectorised on a CPU, where `reduce_window` is not."""
    count, height, width, channels = x.shape
    x = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-jnp.inf)
    views = (
        jax.lax.slice(x, (0, i, j, 0), (count, i + height, j + width, channels), (1, 2, 2, 1))
        for i in range(3)
        for j in range(3)
    )
    return functools.reduce(jnp.maximum, views)


class ConvNorm(nnx.Module):
    """A convolution with the BatchNorm that follows it folded in."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int, rngs: nnx.Rngs):
        self.stride = stride
        shape = (size, size, inputs, outputs)
        self.kernel = nnx.Param(rngs.params.normal(shape) * (size * size * inputs) ** -0.5)
        self.scale = nnx.Param(jnp.ones(outputs))
        self.bias = nnx.Param(jnp.zeros(outputs))
        self.mean = nnx.BatchStat(jnp.zeros(outputs))
        self.variance = nnx.BatchStat(jnp.ones(outputs))
        self.is_frozen = False

    def _folded(self) -> tuple[Array, Array]:
        if self.is_frozen:
            return self.kernel[...], self.bias[...]
        gain = self.scale[...] * (self.variance[...] + 1e-5) ** -0.5
        return self.kernel[...] * gain[None, None, None], self.bias[...] - self.mean[...] * gain

    def freeze(self) -> None:
        """Folds once and for all, which spares every call a pass over the weights."""
        kernel, shift = self._folded()
        self.kernel, self.bias, self.is_frozen = nnx.Param(kernel), nnx.Param(shift), True
        del self.scale, self.mean, self.variance

    def __call__(self, x: Array) -> Array:
        kernel, shift = self._folded()
        if self.is_frozen and kernel.dtype == jnp.bfloat16:
            return narrow_convolution(x, kernel, self.stride) + shift[None, None, None]
        kernel, shift = kernel.astype(x.dtype), shift.astype(x.dtype)
        size, stride = len(kernel), self.stride
        if size == 1:
            x = x[:, ::stride, ::stride]
            x = (x.reshape(-1, x.shape[-1]) @ kernel[0, 0]).reshape(*x.shape[:3], -1)
        elif (size, stride) == (7, 2):
            x = _stem_convolution(x, kernel)
        else:
            x = jax.lax.conv_general_dilated(
                x, kernel, (stride, stride), [(size // 2,) * 2] * 2, dimension_numbers=_LAYOUT
            )
        return x + shift[None, None, None]


class Block(nnx.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool, rngs: nnx.Rngs):
        self.outputs = 4 * width if bottleneck else width
        if bottleneck:
            plan = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        else:
            plan = [(inputs, width, 3, stride), (width, width, 3, 1)]
        self.convolutions = nnx.List([ConvNorm(*sizes, rngs) for sizes in plan])
        reshapes = stride != 1 or inputs != self.outputs
        self.shortcut = ConvNorm(inputs, self.outputs, 1, stride, rngs) if reshapes else None

    def __call__(self, x: Array) -> Array:
        y = x
        for i, convolution in enumerate(self.convolutions):
            y = convolution(jax.nn.relu(y) if i else y)
        return jax.nn.relu(y + (x if self.shortcut is None else self.shortcut(x)))


class ResNet(nnx.Module):
    """`name` is one such as "resnet18"; only the stages up to `stage` (1 to 4) are built."""

    def __init__(self, name: str, stage: int = 4, *, rngs: nnx.Rngs):
        architecture = RESNET_ARCHITECTURES[name]
        self.stem = ConvNorm(3, 64, 7, 2, rngs)
        stages, channels = [], 64
        for index, count in enumerate(architecture.blocks[:stage]):
            blocks = []
            for position in range(count):
                stride = 2 if index > 0 and position == 0 else 1
                blocks.append(Block(channels, 64 * 2**index, stride, architecture.bottleneck, rngs))
                channels = blocks[-1].outputs
            stages.append(nnx.List(blocks))
        self.stages = nnx.List(stages)

    def freeze(self) -> None:
        for _, module in nnx.iter_graph(self):
            if isinstance(module, ConvNorm):
                module.freeze()

    def __call__(self, images: Array, rematerialise: bool = False) -> Array:
        """Normalised images [batch, height, width, 3] -> the last stage's grid.

        With `rematerialise`, gradients recompute each block instead of storing its inside.
        """
        x = jax.nn.relu(_max_pool(self.stem(images)))
        for stage in self.stages:
            for block in stage:
                x = jax.checkpoint(block.__call__)(x) if rematerialise else block(x)
        return x


def narrowed_blocks(frozen: Weights) -> Weights:
    """The stem is kept exact, since it holds the pixels; a shortcut costs little."""
    return {
        name: narrowed(array) if ".convolutions." in name and array.ndim == 4 else array
        for name, array in frozen.items()
    }


@functools.cache
def resnet_template(name: str, stage: int, is_frozen: bool = False) -> Template[ResNet]:
    def construct(rngs: nnx.Rngs) -> ResNet:
        resnet = ResNet(name, stage, rngs=rngs)
        if is_frozen:
            resnet.freeze()
        return resnet

    return Template(construct)
