"""Two images of one scene, which are decoded only as far as they are looked at."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from PIL import Image

from diffjax.errors import DataError
from diffjax.images import MAX_PIXELS
from diffjax.images.grid import Grid
from diffjax.images.types import Box

logger = logging.getLogger(__name__)

_MOST_STRETCH = 0.02


class Layer(Protocol):
    """One image of a pair: a `Picture`, or a map."""

    @property
    def size(self) -> tuple[int, int]: ...

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, np.ndarray | None]:
        """The box at that size, and which of its pixels hold data, unless all do."""


@dataclass(frozen=True)
class Picture:
    """An image in memory."""

    image: Image.Image
    valid: np.ndarray | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.image.size

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, np.ndarray | None]:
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
    size_of: Callable[[Any], tuple[int, int]]

    @property
    def size(self) -> tuple[int, int]:
        return self.size_of(self.source)

    def read(self, box: Box, size: tuple[int, int]) -> tuple[Image.Image, np.ndarray | None]:
        return Picture(self.load(self.source)).read(box, size)


@dataclass(frozen=True, eq=False)
class ImagePair:
    """All boxes are in the after image's pixels.

    Where either image lacks data, `before` shows `after`, and so no change. `before` has its own
    size if the pair is whole and lacks no data, and else that of `after`.
    """

    layers: tuple[Layer, Layer]
    sources: tuple[Any, Any]  # what they were read from
    names: str = "The images"  # for messages
    ground: Grid | None = None  # of the after image, if both are maps
    overlap: Box | None = None  # which the before map reaches
    aligned: bool | None = None  # whether matching succeeded, if it was tried
    part: Box | None = None  # of a tile or a close-up
    longest_side: float = math.inf  # a larger box is shrunk to it
    _pixels: list[Any] = field(default_factory=list, init=False, repr=False)

    @property
    def size(self) -> tuple[int, int]:
        """Of the whole after image."""
        return self.layers[1].size

    @property
    def box(self) -> Box:
        return self.part or (0, 0, *self.size)

    @property
    def extent(self) -> Box:
        """Where there is anything to compare."""
        return self.overlap or (0, 0, *self.size)

    @property
    def before(self) -> Image.Image:
        return self._read()[0]

    @property
    def after(self) -> Image.Image:
        return self._read()[1]

    @property
    def valid(self) -> np.ndarray | None:
        """Where both hold data, unless that is everywhere."""
        return self._read()[2]

    @property
    def is_empty(self) -> bool:
        return self.valid is not None and not self.valid.any()

    def crop(self, box: Box | None = None, longest_side: float = math.inf) -> "ImagePair":
        """Both at one size. With a `longest_side`, a vast map is never read in full."""
        return replace(self, part=box or self.box, longest_side=longest_side)

    def loaded(self) -> "ImagePair":
        """Itself, once all its pixels are read."""
        if self.ground and math.prod(self.box[2:]) > MAX_PIXELS:
            raise DataError(
                f"{self.names} have over {MAX_PIXELS:,} pixels, too many to read whole; give "
                "--tile=PIXELS and --noalign, or cut them into parts."
            )
        if self.is_empty:
            raise no_common_ground(self.names)
        return self

    def warn_of_stretching(self) -> None:
        before, after = self.layers[0].size, self.size
        if abs(math.log(before[0] * after[1] / (before[1] * after[0]))) > _MOST_STRETCH:
            logger.warning(
                "%s have different shapes (%dx%d and %dx%d), so the first is stretched to fit. "
                "Crop them to the same view, or give --align.",
                *(self.names, *before, *after),
            )

    def _read(self) -> list[Any]:
        # Not functools.cached_property, whose one lock would let only one thread decode.
        if not self._pixels:
            (before, first), (after, second) = map(self._part_of, self.layers)
            gaps, valid = [x for x in (first, second) if x is not None and not x.all()], None
            if gaps:
                valid = np.all([np.asarray(Image.fromarray(x).resize(after.size)) for x in gaps], 0)
                before = Image.composite(before.resize(after.size), after, Image.fromarray(valid))
            self._pixels[:] = before, after, valid
        return self._pixels

    def _part_of(self, layer: Layer) -> tuple[Image.Image, np.ndarray | None]:
        if self.part is None:
            return layer.read((0, 0, *layer.size), layer.size)
        box = left, top, width, height = self.part
        if layer.size != self.size:
            (wide, high), (across, down) = layer.size, self.size
            left, right = (x * wide / across for x in (left, left + width))
            top, bottom = (y * high / down for y in (top, top + height))
            box = left, top, _span(left, right), _span(top, bottom)
        scale = min(1, self.longest_side / max(width, height))
        return layer.read(box, (max(1, round(width * scale)), max(1, round(height * scale))))


def _span(start: float, end: float) -> float:
    """Rounded down, so that adding it to `start` cannot lead past the image's edge."""
    return math.floor((end - start) * 1024) / 1024


def no_common_ground(names: str) -> DataError:
    return DataError(
        f"{names} have no common ground: there is no place for which both hold data. Check that "
        "they belong together, and that their coordinates and no-data values are right."
    )
