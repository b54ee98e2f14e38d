"""Runs the backbone over images."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from diffjax.backbones.architectures import FeatureSpec
from diffjax.backbones.preprocessing import normalise_pixels, pixels_of
from diffjax.backbones.resnet import adaptive_average_pool
from diffjax.backbones.weights import resnet_template
from diffjax.images import load_image
from diffjax.layers.template import Weights

_LARGEST_HALF = float(np.finfo(np.float16).max)
# On a CPU, batches that stay in the processor's cache run fastest.
_PIXELS_PER_BATCH = {"cpu": 400_000, "other": 8_000_000}


def backbone_features(
    spec: FeatureSpec,
    weights: Weights,
    pixels: Array,
    dtype: DTypeLike = jnp.float32,
    rematerialise: bool = False,
) -> Array:
    """uint8 [batch, height, width, 3] -> [batch, *spec.shape]."""
    resnet = resnet_template(spec.backbone, spec.stage).build(weights)
    return adaptive_average_pool(resnet(normalise_pixels(pixels, dtype), rematerialise), spec.grid)


@functools.partial(jax.jit, static_argnums=0)
def _half_precision_features(spec: FeatureSpec, weights: Weights, pixels: Array) -> Array:
    return jnp.minimum(backbone_features(spec, weights, pixels), _LARGEST_HALF).astype(jnp.float16)


def load_pixels(images: Sequence[Any], spec: FeatureSpec) -> np.ndarray:
    return np.stack([pixels_of(load_image(image), spec) for image in images])


class Extractor:
    """Images to features, rounded as in the cache so that both give the same captions."""

    def __init__(self, spec: FeatureSpec, weights: Weights):
        self.spec = spec
        self.weights = jax.device_put(weights)
        budget = _PIXELS_PER_BATCH["cpu" if jax.default_backend() == "cpu" else "other"]
        self.batch_size = min(64, max(1, budget // (spec.image_height * spec.image_width)))

    def _stream(self, images: Sequence[Any]) -> Iterator[np.ndarray]:
        size = self.batch_size
        with ThreadPoolExecutor(min(8, size)) as pool:

            def begin(first: int) -> Iterator[np.ndarray]:
                batch = images[first : first + size]
                return pool.map(lambda image: pixels_of(load_image(image), self.spec), batch)

            upcoming = begin(0)
            for first in range(0, len(images), size):
                pixels = list(upcoming)
                upcoming = begin(first + size)  # decoded while the backbone works
                # One batch shape means one compilation, and the same rounding for every image.
                padded = np.stack(pixels + pixels[-1:] * (size - len(pixels)))
                features = _half_precision_features(self.spec, self.weights, padded)
                yield np.asarray(features)[: len(pixels)]

    def __call__(self, images: Sequence[Any]) -> np.ndarray:
        """Anything that `load_image` takes -> float16 [images, *spec.shape]."""
        return np.concatenate(list(self._stream(images)))
