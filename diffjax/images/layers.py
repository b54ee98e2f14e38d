"""One image of a pair, which is decoded only as far as it is looked at."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from PIL import Image

from diffjax.images.geometry import (
    Homography,
    Size,
    clipped,
    corners_of,
    framing,
    projected,
    scaling,
)
from diffjax.images.types import Box

_KERNEL = 3  # pixels that cubic resampling reads beyond its own


class Layer(Protocol):
    @property
    def size(self) -> Size: ...

    def read(self, box: Box, size: Size) -> tuple[Image.Image, np.ndarray | None]:
        """The box at that size, and which of its pixels hold data, unless all do."""


@dataclass(frozen=True)
class Picture:
    """An image in memory."""

    image: Image.Image
    valid: np.ndarray | None = None

    @property
    def size(self) -> Size:
        return self.image.size

    def read(self, box: Box, size: Size) -> tuple[Image.Image, np.ndarray | None]:
        if size == self.size == box[2:]:
            return self.image, self.valid
        corners = box[0], box[1], box[0] + box[2], box[1] + box[3]
        valid = self.valid
        if valid is not None:
            valid = np.asarray(Image.fromarray(valid).resize(size, box=corners))
        return self.image.resize(size, box=corners), valid


@dataclass(frozen=True)
class StoredPicture:
    """A data set's image. Its features are cached, so most often only its size is asked for."""

    source: Any
    load: Callable[[Any], Image.Image]
    size_of: Callable[[Any], Size]

    @property
    def size(self) -> Size:
        return self.size_of(self.source)

    def read(self, box: Box, size: Size) -> tuple[Image.Image, np.ndarray | None]:
        return Picture(self.load(self.source)).read(box, size)


@dataclass(frozen=True)
class Moved:
    """A layer as it lies in another image's frame, of `size`."""

    layer: Layer
    motion: Homography  # from that frame to the layer
    size: Size

    def read(self, box: Box, size: Size) -> tuple[Image.Image, np.ndarray]:
        import cv2

        matrix = self.motion.matrix @ framing(box, size)
        outline = projected(matrix, corners_of((0, 0, *size)))
        reached = *outline.min(0) - _KERNEL, *np.ptp(outline, axis=0) + 2 * _KERNEL
        source = clipped(reached, self.layer.size)
        zoom = math.sqrt(math.prod(size) / cv2.contourArea(outline.astype(np.float32)))
        # Warping alone would skip the pixels of a much finer image.
        width, height = (math.ceil(side * zoom) if zoom < 0.75 else side for side in source[2:])
        picture, valid = self.layer.read(source, (width, height))
        matrix = np.linalg.inv(framing(source, (width, height))) @ matrix
        matrix = scaling(1, 1, -0.5, -0.5) @ matrix @ scaling(1, 1, 0.5, 0.5)  # OpenCV's centres

        def warped(values: np.ndarray, smoothing: int, border: int) -> np.ndarray:
            flags = cv2.WARP_INVERSE_MAP | smoothing
            return cv2.warpPerspective(values, matrix, size, flags=flags, borderMode=border)

        held = np.full((height, width), 255, np.uint8) * (valid is None or valid)
        covered = warped(held, cv2.INTER_LINEAR, cv2.BORDER_CONSTANT) > 250
        pixels = warped(np.asarray(picture), cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
        moved = Image.fromarray(pixels)
        moved.info = picture.info
        return moved, covered
