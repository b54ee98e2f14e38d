"""Runs the backbone over images."""

import functools
import hashlib
import io
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from diffjax.devices import Copies, on_all_devices, on_cpu
from diffjax.errors import DataError, SettingsError
from diffjax.features.spec import FeatureSpec
from diffjax.layers.pooling import adaptive_average_pool
from diffjax.records import Weights
from diffjax.threads import cores, in_order

_LARGEST_HALF = float(np.finfo(np.float16).max)
# On a CPU, small batches side by side are as fast as large ones, and waste little on one pair.
_PIXELS_PER_BATCH = {"cpu": 60_000, "other": 8_000_000}


def backbone_features(
    spec: FeatureSpec,
    weights: Weights,
    pixels: Array,
    dtype: DTypeLike = jnp.float32,
    rematerialise: bool = False,
) -> Array:
    """A batch of what `spec.read` gives -> [batch, *spec.shape]."""
    backbone = spec.backbone
    apply = backbone.apply_in_less_memory if rematerialise else backbone.apply
    grids = apply(weights, backbone.normalise(pixels).astype(dtype))
    if grids.shape[1:] != (promised := tuple(backbone.shape(*spec.size))):
        raise SettingsError(
            f"{type(backbone).__name__}.apply gives grids of {grids.shape[1:]}, but its `shape` "
            f"says {promised}."
        )
    return adaptive_average_pool(grids, spec.grid)


@functools.partial(jax.jit, static_argnums=0)
def _half_precision_features(spec: FeatureSpec, weights: Weights, pixels: Array) -> Array:
    features = backbone_features(spec, weights, pixels)
    return jnp.clip(features, -_LARGEST_HALF, _LARGEST_HALF).astype(jnp.float16)


def verified(image: Any, key: str) -> Any:
    """A file's bytes from one read, so that an edit cannot be cached under the earlier key."""
    if not isinstance(image, Path):
        return image
    try:
        content = io.BytesIO(image.read_bytes())
    except OSError as error:
        raise DataError(f"{image} cannot be read any more ({error.strerror}).") from error
    if hashlib.file_digest(content, "sha256").hexdigest() != key:
        raise DataError(f"{image} changed while it was in use. Run the command again.")
    content.name = str(image)
    return content


def load_pixels(spec: FeatureSpec, images: Sequence[Any], keys: Sequence[str]) -> np.ndarray:
    """What the backbone would be given, from images whose content must have these keys."""
    return np.stack(list(in_order(spec.read, map(verified, images, keys), cores())))


class Extractor:
    """Images to features, rounded as in the cache so that both give the same captions."""

    def __init__(self, spec: FeatureSpec, weights: Weights):
        self.spec = spec
        self._weights = Copies(spec.backbone.frozen(jax.device_get(weights)))
        fitting = _PIXELS_PER_BATCH["cpu" if on_cpu() else "other"] // math.prod(spec.size)
        self.batch_size = min(64, max(1, fitting))

    def _batch(self, pixels: np.ndarray, size: int) -> np.ndarray:
        padded = np.pad(pixels, [(0, size - len(pixels))] + [(0, 0)] * 3)
        features = _half_precision_features(self.spec, self._weights.here(), padded)
        return np.asarray(features)[: len(pixels)]

    def _in_batches(self, count: int, pixels: Callable[[slice], np.ndarray]) -> np.ndarray:
        # One batch shape means one compilation, and the same rounding for every image. But an
        # accelerator's batch is too large to pad a lone pair to.
        size = self.batch_size if count > 2 or on_cpu() else min(2, self.batch_size)
        parts = [slice(first, first + size) for first in range(0, count, size)]
        return np.concatenate(list(on_all_devices(lambda x: self._batch(pixels(x), size), parts)))

    def __call__(self, images: Sequence[Any], keys: Sequence[str] = ()) -> np.ndarray:
        """Anything that the backbone reads -> float16 [images, *spec.shape]."""

        def pixels(part: slice) -> np.ndarray:
            sources = list(map(verified, images[part], keys[part])) if keys else images[part]
            return np.stack([self.spec.read(source) for source in sources])

        return self._in_batches(len(images), pixels)

    def of_pixels(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        """The same for what `spec.read` has read already."""
        return self._in_batches(len(pixels), lambda part: np.stack(pixels[part]))
