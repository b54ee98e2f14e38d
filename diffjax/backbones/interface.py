"""What a backbone offers. Importing this does not import JAX."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from diffjax.images import Levels, check_images, load_image
from diffjax.options import Values
from diffjax.records import ImageRef, Weights

if TYPE_CHECKING:
    from jax import Array


class Backbone:
    """Turns an image into a grid of features. A frozen dataclass, whose fields are its flags.

    `shape`, `load` and `apply` are required.
    """

    mean: ClassVar[tuple[float, ...]] = (0.485, 0.456, 0.406)  # of pixels from 0 to 1; ImageNet's
    deviation: ClassVar[tuple[float, ...]] = (0.229, 0.224, 0.225)
    resample: ClassVar[Image.Resampling] = Image.Resampling.BILINEAR
    size_multiple: ClassVar[int] = 1  # images are stretched to the nearest multiple of this
    most_pixels: ClassVar[int] = 480 * 360  # the largest image that is chosen without being asked
    hub_name: ClassVar[str] = ""
    reads_pictures: ClassVar[bool] = True

    def shape(self, height: int, width: int) -> tuple[int, int, int]:
        """The rows, columns and channels of the grid for an image of this size."""
        raise NotImplementedError

    def load(self, source: str) -> Weights:
        """Arrays by name. `source` is --weights, and empty for the backbone's own."""
        raise NotImplementedError

    def apply(self, weights: Weights, images: Array) -> Array:
        """Normalised images [batch, height, width, 3] -> [batch, *shape], in their precision."""
        raise NotImplementedError

    def channel_groups(self) -> tuple[int, ...]:
        """Where several networks' channels stand side by side: how many each has."""
        return ()

    def is_fine_tuned(self, name: str) -> bool:
        """Whether --fine_tune trains the weight of this name."""
        return False

    def apply_in_less_memory(self, weights: Weights, images: Array) -> Array:
        """`apply` under --rematerialise."""
        import jax

        return jax.checkpoint(self.apply)(weights, images)

    def frozen(self, weights: Weights) -> Weights:
        """Weights for `apply` that give the same result sooner, but cannot be trained."""
        return weights

    def weight_shapes(self) -> dict[str, Any]:
        """What `load` returns, by shape, so that a run's own copy can be checked."""
        return {}

    def fitted(self, example: ImageRef) -> Values:
        """The fields that follow from a training input."""
        return {}

    def problems(self, inputs: Iterable[ImageRef], levels: Levels) -> dict[ImageRef, str]:
        return check_images(inputs, levels)

    def read(self, source: Any, size: tuple[int, int], levels: Levels) -> np.ndarray:
        """uint8 [height, width, 3]. The image is stretched: a crop could cut the change."""
        return np.asarray(load_image(source, levels).resize(size[::-1], self.resample))

    def normalise(self, pixels: Array) -> Array:
        """A batch of what `read` gives -> what `apply` takes, in float32."""
        mean, deviation = (np.array([[[x]]], np.float32) for x in (self.mean, self.deviation))
        return (pixels.astype(np.float32) / 255 - mean) / deviation

    def picture(self, source: Any, levels: Levels) -> Image.Image:
        """How reports show an input."""
        return load_image(source, levels)
