"""Runs the backbone over images."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from diffjax.backbones.architectures import FeatureSpec
from diffjax.backbones.preprocessing import normalise_pixels, pixels_of
from diffjax.backbones.resnet import ResNet, adaptive_average_pool
from diffjax.backbones.weights import resnet_template
from diffjax.images import load_image
from diffjax.layers.template import Weights

_LARGEST_HALF = float(np.finfo(np.float16).max)
# On a CPU, batches that stay in the processor's cache run fastest.
_PIXELS_PER_BATCH = {"cpu": 320_000, "other": 8_000_000}
# Some batches are decoded while the backbone works on another.
_BATCHES_AT_ONCE = {"cpu": 2, "other": 8}


def _pooled_features(
    resnet: ResNet,
    spec: FeatureSpec,
    pixels: Array,
    dtype: DTypeLike = jnp.float32,
    rematerialise: bool = False,
) -> Array:
    return adaptive_average_pool(resnet(normalise_pixels(pixels, dtype), rematerialise), spec.grid)


def backbone_features(
    spec: FeatureSpec,
    weights: Weights,
    pixels: Array,
    dtype: DTypeLike = jnp.float32,
    rematerialise: bool = False,
) -> Array:
    """uint8 [batch, height, width, 3] -> [batch, *spec.shape]."""
    resnet = resnet_template(spec.backbone, spec.stage).build(weights)
    return _pooled_features(resnet, spec, pixels, dtype, rematerialise)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _half_precision_features(spec: FeatureSpec, graph: Any, state: Any, pixels: Array) -> Array:
    features = _pooled_features(nnx.merge(graph, state), spec, pixels)
    return jnp.minimum(features, _LARGEST_HALF).astype(jnp.float16)


def load_pixels(images: Sequence[Any], spec: FeatureSpec) -> np.ndarray:
    return np.stack([pixels_of(load_image(image), spec) for image in images])


class Extractor:
    """Images to features, rounded as in the cache so that both give the same captions."""

    def __init__(self, spec: FeatureSpec, weights: Weights):
        self.spec = spec
        resnet = resnet_template(spec.backbone, spec.stage).build(jax.device_get(weights))
        resnet.freeze()
        self._graph, state = nnx.split(resnet)
        self._state = jax.device_put(state)
        kind = "cpu" if jax.default_backend() == "cpu" else "other"
        fitting = _PIXELS_PER_BATCH[kind] // (spec.image_height * spec.image_width)
        self.batch_size, self._workers = min(64, max(1, fitting)), _BATCHES_AT_ONCE[kind]

    def _batch(self, images: Sequence[Any]) -> np.ndarray:
        pixels = load_pixels(images, self.spec)
        # One batch shape means one compilation, and the same rounding for every image.
        padded = np.pad(pixels, [(0, self.batch_size - len(images))] + [(0, 0)] * 3)
        features = _half_precision_features(self.spec, self._graph, self._state, padded)
        return np.asarray(features)[: len(images)]

    def __call__(self, images: Sequence[Any]) -> np.ndarray:
        """Anything that `load_image` takes -> float16 [images, *spec.shape]."""
        size = self.batch_size
        batches = [images[first : first + size] for first in range(0, len(images), size)]
        with ThreadPoolExecutor(self._workers) as pool:
            return np.concatenate(list(pool.map(self._batch, batches)))
