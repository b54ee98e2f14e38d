"""The two images of a pair, laid over each other and read box by box."""

import hashlib
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from diffjax.images import Levels, image_key, load_image
from diffjax.images.formats import in_memory, is_file, name_of, opened_image, read_raster
from diffjax.images.geotiff import read_tags
from diffjax.images.maps.ground import CommonGround, common_ground, no_common_ground
from diffjax.images.raster import upright
from diffjax.records import Box, ImageRef

logger = logging.getLogger(__name__)

_MOST_STRETCH = 0.02


class Window(NamedTuple):
    """Where either image lacks data, `before` shows `after`, and so no change."""

    box: Box  # in the after image's pixels
    before: Image.Image
    after: Image.Image
    measured: np.ndarray | None = None  # where both hold data, unless that is everywhere

    @classmethod
    def of(
        cls, box: Box, before: Image.Image, after: Image.Image, measured: np.ndarray | None
    ) -> "Window":
        if measured is None or measured.all():
            return cls(box, before, after)
        return cls(box, Image.composite(before, after, Image.fromarray(measured)), after, measured)

    @property
    def is_empty(self) -> bool:
        return self.measured is not None and not self.measured.any()


@dataclass(frozen=True)
class Pictures:
    """Two images in memory. They serve as `CommonGround` does, but may differ in size."""

    before: Image.Image
    after: Image.Image
    measured: np.ndarray | None = None

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, Image.Image, Any]:
        before, after = (self._part(image, box, size) for image in (self.before, self.after))
        if self.measured is None:
            return before, after, None
        left, top, width, height = map(int, box)
        measured = Image.fromarray(self.measured[top : top + height, left : left + width])
        return before, after, np.asarray(measured.resize(size))

    def _part(self, image: Image.Image, box: Box, size: tuple[int, int]) -> Image.Image:
        (left, top, width, height), (wide, high) = box, image.size
        across, down = self.after.size
        corners = (
            left * wide / across,
            top * high / down,
            (left + width) * wide / across,
            (top + height) * high / down,
        )
        if image.size == self.after.size and size == (width, height) != image.size:
            return image.crop(corners)
        return image.resize(size, box=corners)


@dataclass(frozen=True)
class Canvas:
    source: Pictures | CommonGround
    names: str  # of the two images, for messages
    ground: CommonGround | None = None  # of two maps, even once they have been read whole
    aligned: bool | None = None

    @classmethod
    def of(
        cls,
        before: Any,
        after: Any,
        levels: Levels,
        load: Callable[[Any], Image.Image] | None = None,
    ) -> "Canvas":
        """`load` replaces `load_image`, as a backbone may."""
        images = [in_memory(x) if hasattr(x, "read") else x for x in (before, after)]
        if ground := common_ground(images[0], images[1], levels):
            return cls(ground, ground.names, ground)
        before, after = (load(x) if load else load_image(x, levels) for x in images)
        gaps = [_measured(x, levels, after.size) for x in images if read_tags(x).may_lack_data]
        names = " and ".join(map(name_of, images)) if all(map(is_file, images)) else "The images"
        return cls(Pictures(before, after, np.all(gaps, 0) if gaps else None), names)

    @property
    def size(self) -> tuple[int, int]:
        source = self.source
        return source.after.size if isinstance(source, Pictures) else source.grid.size

    @property
    def extent(self) -> Box:
        return self.ground.extent if self.ground else (0, 0, *self.size)

    def window(self, box: Box, longest: float = math.inf) -> Window:
        """Both at one size: the after image's own, unless a side would be over `longest`."""
        scale = min(1, longest / max(box[2:]))
        size = max(1, round(box[2] * scale)), max(1, round(box[3] * scale))
        return Window.of(box, *self.source.read(box, size))

    def whole(self) -> Window:
        """A before image of another size is left so, where it can be."""
        box, source = (0, 0, *self.size), self.source
        if isinstance(source, Pictures) and source.measured is None:
            return Window(box, source.before, source.after)
        if (window := self.window(box)).is_empty:
            raise no_common_ground(self.names)
        return window

    def warn_of_stretching(self) -> None:
        if isinstance(self.source, Pictures):
            before, after = self.source.before.size, self.size
            if abs(math.log(before[0] * after[1] / (before[1] * after[0]))) > _MOST_STRETCH:
                logger.warning(
                    "%s have different shapes (%dx%d and %dx%d), so the first is stretched to fit. "
                    "Crop them to the same view, or give --align.",
                    *(self.names, *before, *after),
                )


@dataclass(frozen=True)
class GroundedImage:
    """A data set's before image, on the ground that it has in common with its after image."""

    before: ImageRef
    after: ImageRef
    levels: Levels

    @property
    def key(self) -> str:
        parts = ("common ground", image_key(self.before), image_key(self.after), self.levels)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def load(self) -> Image.Image:
        return Canvas.of(self.before, self.after, self.levels).whole().before


def on_common_ground(before: ImageRef, after: ImageRef, levels: Levels) -> ImageRef:
    """The before image as a `Canvas` shows it. Most are shown as they are."""
    first, second = read_tags(before), read_tags(after)
    is_moved = first.placement and second.placement and first.placement != second.placement
    if not (is_moved or first.may_lack_data or second.may_lack_data):
        return before
    window = Canvas.of(before, after, levels).whole()
    return (
        GroundedImage(before, after, levels) if is_moved or window.measured is not None else before
    )


def _measured(image: Any, levels: Levels, size: tuple[int, int]) -> np.ndarray:
    with opened_image(image) as file:
        raster = read_raster(file, levels)
        measured = Image.fromarray(raster.measured_pixels(levels))
    return np.asarray(upright(measured, raster.orientation).resize(size))
