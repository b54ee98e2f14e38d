"""Two images of one scene, which are decoded only as far as they are looked at."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from diffjax.errors import DataError
from diffjax.images import MAX_PIXELS
from diffjax.images.boxes import covering
from diffjax.images.geometry import Homography, Size, clipped, projected
from diffjax.images.grid import Grid
from diffjax.images.layers import Layer
from diffjax.images.types import Box

_OVERVIEW_SIDE, _GAP_CELLS = 256, 32


@dataclass(frozen=True, eq=False)
class ImagePair:
    """All boxes are in the after image's pixels.

    Where either image lacks data, `before` shows `after` in its own light, and so no change.
    It has its own size if the pair is whole and lacks no data, and else that of `after`.
    """

    layers: tuple[Layer, Layer]
    sources: tuple[Any, Any]  # what they were read from
    names: str = "The images"  # for messages
    ground: Grid | None = None  # of the after image, if both are maps
    overlap: Box | None = None  # which the before map reaches
    aligned: bool | None = None  # whether matching succeeded, if it was tried
    is_page: bool = False  # both were drawn by a program, and are matched line by line
    as_read: "ImagePair | None" = None  # where matching has replaced the before image
    motion: Homography | None = None  # from the after image to the before image `as_read`
    to_file: Homography | None = None  # from that to the before map's own pixels
    unwarped: Layer | None = None  # the before map in those
    ignored: tuple[Box, ...] = ()  # those that the user has named
    part: Box | None = None  # of a tile or a close-up
    longest_side: float = math.inf  # a larger box is shrunk to it
    _pixels: list[Any] = field(default_factory=list, init=False, repr=False)

    @property
    def size(self) -> Size:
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
    def to_before(self) -> Homography:
        """Into the before image's own pixels."""
        motion = self.motion or Homography.stretching(self.size, self.layers[0].size)
        return motion.then(self.to_file) if self.to_file else motion

    @property
    def own_layers(self) -> tuple[Layer, Layer]:
        """The user's two images, neither moved nor filled in."""
        return self.unwarped or (self.as_read or self).layers[0], self.layers[1]

    @property
    def own_extents(self) -> tuple[Box, Box]:
        """Of `own_layers`. Two maps are shown as far as their ground is common."""
        whole = 0, 0, *self.own_layers[0].size
        return self.to_before.box(self.extent) if self.to_file else whole, self.extent

    @property
    def before(self) -> Image.Image:
        before, after, valid, shown = self._read()
        if valid is not None and shown is None:
            from diffjax.images.filling import filled

            self._pixels[3] = shown = filled(before.resize(after.size), after, valid)
        return shown or before

    @property
    def after(self) -> Image.Image:
        return self._read()[1]

    @property
    def valid(self) -> np.ndarray | None:
        """Where both hold data, unless that is everywhere."""
        return self._read()[2]

    @property
    def is_one_picture(self) -> bool:
        """Twice, so that nothing need be read or compared."""
        return self.layers[0] is self.layers[1]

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
                "--tile=PIXELS, or cut them into parts."
            )
        if not self.is_one_picture and self.is_empty:
            raise no_common_ground(self.names)
        return self

    def overview(self, longest_side: float = _OVERVIEW_SIDE) -> "ImagePair":
        return self.crop((0, 0, *self.size), longest_side)

    def not_compared(self) -> tuple[Box, ...]:
        """The ignored boxes, and roughly the other parts of the after image without data."""
        if self.is_one_picture or all(getattr(x, "valid", 0) is None for x in self.layers):
            return ()
        if (valid := self.overview().valid) is None:
            return ()
        valid, zoom = valid.copy(), np.divide(valid.shape[::-1], self.size)
        for box in self.ignored:
            left, top = np.floor(box[:2] * zoom).astype(int)
            right, bottom = np.ceil(np.add(box[:2], box[2:]) * zoom).astype(int)
            valid[top:bottom, left:right] = True
        cells = np.asarray(
            Image.fromarray(~valid).convert("L").resize((_GAP_CELLS,) * 2, Image.Resampling.BOX)
        )
        return self.ignored + _boxes_of(cells > 127, self.size)

    def before_not_compared(self) -> tuple[Box, ...]:
        """Roughly, the ground of the before image that lies outside the after image."""
        if self.is_page or not (self.motion or self.to_file):
            return ()
        (size, matrix), grid = (self.to_before.size, self.to_before.matrix), (_GAP_CELLS,) * 2
        centres = (np.indices(grid)[::-1].reshape(2, -1).T + 0.5) / _GAP_CELLS * np.array([size])
        places = projected(np.linalg.inv(matrix), centres) / np.array([self.size])
        return _boxes_of(((places < 0) | (places > 1)).any(1).reshape(grid), size)

    def _read(self) -> list[Any]:
        # Not functools.cached_property, whose one lock would let only one thread decode.
        if not self._pixels:
            (before, first), (after, second) = map(self._part_of, self.layers)
            gaps, valid = [x for x in (first, second) if x is not None and not x.all()], None
            if gaps:
                valid = np.all([np.asarray(Image.fromarray(x).resize(after.size)) for x in gaps], 0)
            self._pixels[:] = before, after, valid, None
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


def _boxes_of(cells: np.ndarray, size: Size) -> tuple[Box, ...]:
    return tuple(clipped(np.multiply(box, size * 2), size) for box in covering(cells))


def _span(start: float, end: float) -> float:
    """Rounded down, so that adding it to `start` cannot lead past the image's edge."""
    return math.floor((end - start) * 1024) / 1024


def no_common_ground(names: str) -> DataError:
    return DataError(
        f"{names} have no common ground: there is no place for which both hold data. Check that "
        "they belong together, that their coordinates and no-data values are right, and that "
        "--ignore leaves something."
    )
