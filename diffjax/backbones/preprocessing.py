"""From a picture to a ResNet's input."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike
from PIL import Image

from diffjax.backbones.architectures import FeatureSpec

# Part of the feature cache's key: change it whenever this file changes its results.
PREPROCESSING = "rgb, bilinear stretch, imagenet mean and deviation"

_MEAN = np.array([[[[0.485, 0.456, 0.406]]]], np.float32)
_DEVIATION = np.array([[[[0.229, 0.224, 0.225]]]], np.float32)


def pixels_of(image: Image.Image, spec: FeatureSpec) -> np.ndarray:
    """An RGB image -> uint8 [height, width, 3]. It is stretched: a crop could cut the change."""
    size = (spec.image_width, spec.image_height)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))


def normalise_pixels(pixels: Array, dtype: DTypeLike = jnp.float32) -> Array:
    """uint8 [batch, height, width, 3] -> what ImageNet ResNets were trained on."""
    return ((pixels.astype(jnp.float32) / 255 - _MEAN) / _DEVIATION).astype(dtype)
