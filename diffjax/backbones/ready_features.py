"""--backbone=features: the paths name .npy grids that were computed elsewhere."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from diffjax.backbones.interface import Backbone
from diffjax.errors import DataError
from diffjax.images import MISSING, Levels
from diffjax.options import Values, option
from diffjax.records import ImageRef, Weights

if TYPE_CHECKING:
    from jax import Array

_LARGEST_HALF = float(np.finfo(np.float16).max)
_PIXELS_A_CELL = 16


def _array(source: Any) -> np.ndarray:
    """Three axes, in the file's own order. Raises ValueError with what is wrong."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.is_file():
            raise ValueError(MISSING)
        try:
            source = np.lib.format.open_memmap(path, "r")
        except (OSError, ValueError) as error:
            raise ValueError(f"is not a .npy file of numbers ({error})") from error
    elif hasattr(source, "read"):
        source.seek(0)
        source = np.lib.format.read_array(source)
    array = np.asarray(source)
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 2 and (side := math.isqrt(len(array))) ** 2 == len(array):
        array = array.reshape(side, side, array.shape[1])
    if array.ndim != 3 or not array.size or array.dtype.kind not in "buif":
        raise ValueError(
            f"holds {array.dtype} of shape {array.shape}; save a grid of numbers, without any "
            "class token: [rows, columns, channels] or [channels, rows, columns]"
        )
    return array


def _evident_layout(first: int, middle: int, last: int) -> str:
    """The channels are the axis beside a square, or by far the longest."""
    if first == middle != last or (middle != last and last >= 2 * max(first, middle)):
        return "hwc"
    if first != middle == last or first >= 2 * max(middle, last):
        return "chw"
    raise ValueError(
        f"has the shape {(first, middle, last)}, which does not show where its channels are; "
        "give --feature_layout=hwc or chw"
    )


@dataclass(frozen=True)
class ReadyFeatures(Backbone):
    reads_pictures = False

    feature_layout: str = option(
        "auto", "Whether the channels come last or first.", choices=("auto", "hwc", "chw")
    )
    feature_shape: tuple[int, ...] = option((), "Rows, columns and channels. (): the first file's.")

    def shape(self, height: int, width: int) -> tuple[int, int, int]:
        rows, columns, channels = self.feature_shape or (1, 1, 1)
        return rows, columns, channels

    def load(self, source: str) -> Weights:
        return {}

    def apply(self, weights: Weights, images: Array) -> Array:
        return images

    def normalise(self, pixels: Array) -> Array:
        return pixels

    def fitted(self, example: ImageRef) -> Values:
        return {"feature_shape": self.read(example).shape}

    def problems(self, inputs: Iterable[ImageRef], levels: Levels) -> dict[ImageRef, str]:
        problems = {}
        for source in dict.fromkeys(inputs):
            try:
                self._grid(source)
            except ValueError as error:
                problems[source] = str(error)
        return problems

    def read(self, source: Any, *_: Any) -> np.ndarray:
        try:
            return self._grid(source)
        except ValueError as error:
            name = (
                source
                if isinstance(source, str | os.PathLike)
                else getattr(source, "name", "the input")
            )
            raise DataError(f"--backbone=features reads .npy grids, but {name}: {error}") from error

    def picture(self, source: Any, levels: Levels) -> Image.Image:
        """Each cell as bright as its features are long."""
        lengths = np.linalg.norm(self.read(source), axis=-1)
        grey = Image.fromarray((255 * lengths / (lengths.max() or 1)).astype(np.uint8))
        size = (grey.width * _PIXELS_A_CELL, grey.height * _PIXELS_A_CELL)
        return grey.resize(size, Image.Resampling.NEAREST).convert("RGB")

    def _grid(self, source: Any) -> np.ndarray:
        array, layout = _array(source), self.feature_layout
        if (_evident_layout(*array.shape) if layout == "auto" else layout) == "chw":
            array = np.moveaxis(array, 0, -1)
        if self.feature_shape and array.shape != self.feature_shape:
            raise ValueError(f"is a grid of {array.shape}, but the run's are {self.feature_shape}")
        grid = array.astype(np.float32)
        if not np.abs(grid).max() <= _LARGEST_HALF:
            raise ValueError(f"holds NaN, or values beyond {_LARGEST_HALF:.0f}; scale them down")
        return grid
