"""Areas of the after image that the user wants left out: boxes, and masks."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from diffjax.errors import DataError, SettingsError
from diffjax.images import is_file, name_of, read_tags
from diffjax.images.geometry import Size, clipped
from diffjax.images.ground import mask_on
from diffjax.images.layers import Layer
from diffjax.images.masks import read_mask
from diffjax.images.pair import ImagePair
from diffjax.images.types import Box

_NUMBERS = re.compile(r"[-+.\d\s,\[\]()]*")  # Any other text names a mask.
_MOST_STRETCH = 0.02


def box_in(text: str) -> Box:
    return _box(re.split(r"[\s,]+", text.strip("[]() \t\r\n")), text)


def areas_of(ignore: Any) -> tuple[Any, ...]:
    """One area or several, each as a `Box` or as a mask's file or array."""
    if ignore is None:
        return ()
    if isinstance(ignore, str) and _NUMBERS.fullmatch(ignore):
        return (box_in(ignore),)
    if is_file(ignore) or isinstance(ignore, Image.Image) or getattr(ignore, "ndim", 0) > 1:
        return (ignore,)
    if not isinstance(ignore, Iterable):
        raise SettingsError(f"--ignore={ignore!r} is neither a box nor a mask.")
    if (parts := list(ignore)) and all(isinstance(part, Real) for part in parts):
        return (_box(parts, ignore),)
    return tuple(area for part in parts for area in areas_of(part))


def _box(numbers: Sequence[Any], given: Any) -> Box:
    try:
        left, top, width, height = box = tuple(map(float, numbers))
    except ValueError:
        left, top, width, height = box = (math.nan,) * 4
    if not (all(map(math.isfinite, box)) and width > 0 and height > 0):
        raise SettingsError(
            f"--ignore={given} must be X,Y,WIDTH,HEIGHT in the after image's pixels, with a "
            "width and a height above 0: for example --ignore=410,8,60,26."
        )
    return left, top, width, height


def ignoring(pair: ImagePair, areas: Sequence[Any]) -> ImagePair:
    """With no data in the `areas_of` the after image."""
    if not areas:
        return pair
    boxes = [area for area in areas if isinstance(area, tuple)]
    masks = [_mask_for(pair, area) for area in areas if not isinstance(area, tuple)]
    inside = [x for x in boxes if all(-x[i + 2] < x[i] < pair.size[i] for i in (0, 1))]
    layers = pair.layers[0], _Masked(pair.layers[1], boxes, masks)
    return replace(pair, layers=layers, ignored=tuple(clipped(x, pair.size) for x in inside))


def _mask_for(pair: ImagePair, given: Any) -> Image.Image:
    """Over the whole after image, at any resolution."""
    if is_file(given):
        mask, name = read_mask(given), name_of(given)
        if pair.ground and read_tags(given).placement:
            mask = mask_on(pair.ground, mask, given)
    else:
        values = np.asarray(given.convert("L") if isinstance(given, Image.Image) else given)
        mask, name = np.asarray(np.atleast_3d(values).any(2)), "The mask"
    (height, width), size = mask.shape, pair.size
    if width == size[0] and not pair.ground:  # A page may have grown since its mask was drawn.
        return Image.fromarray(mask).crop((0, 0, *size))
    if abs(math.log(width * size[1] / (height * size[0]))) > _MOST_STRETCH:
        raise DataError(
            f"{name} has {width}x{height} pixels, and does not fit the after image of "
            f"{size[0]}x{size[1]}. A mask to ignore must have its shape."
        )
    return Image.fromarray(mask)


@dataclass(frozen=True)
class _Masked:
    layer: Layer
    boxes: list[Box]
    masks: list[Image.Image]

    @property
    def size(self) -> Size:
        return self.layer.size

    def read(self, box: Box, size: Size) -> tuple[Image.Image, np.ndarray]:
        picture, valid = self.layer.read(box, size)
        valid = np.ones(size[::-1], bool) if valid is None else valid.copy()
        zoom = np.divide(size, box[2:])
        for area in self.boxes:
            start = np.subtract(area[:2], box[:2])
            left, top = np.floor(start * zoom).clip(0, size).astype(int)
            right, bottom = np.ceil((start + area[2:]) * zoom).clip(0, size).astype(int)
            valid[top:bottom, left:right] = False
        for mask in self.masks:
            corners = np.array([box[:2], np.add(box[:2], box[2:])]) * mask.size / self.size
            valid &= ~np.asarray(
                mask.resize(size, box=tuple(np.minimum(corners, mask.size).ravel()))
            )
        return picture, valid
