"""From a user's two images to what the backbone is shown: aligned, and cut into tiles."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from diffjax.errors import DataError, SettingsError
from diffjax.features.spec import FeatureSpec
from diffjax.images.alignment import find_motion, moved
from diffjax.records import Box

_SMALLEST_TILE = 32
CANNOT_ALIGN = "too little in them matches, so they are compared as they are"


@dataclass(frozen=True)
class Scene:
    boxes: list[Box]  # in the after image: all of it, or its tiles
    views: Iterable[tuple[np.ndarray, np.ndarray]]  # for each box; it can be read only once
    aligned: bool | None = None


@dataclass(frozen=True)
class Framing:
    """How a pair is brought before the backbone. A `tile` of 0 takes the whole images."""

    spec: FeatureSpec
    align: bool = False
    tile: int = 0

    def __post_init__(self) -> None:
        if self.tile and not (isinstance(self.tile, int) and self.tile >= _SMALLEST_TILE):
            raise SettingsError(f"--tile={self.tile} must be at least {_SMALLEST_TILE} pixels.")
        if (self.align or self.tile) and not self.spec.backbone.reads_pictures:
            raise SettingsError("--align and --tile need images, and this backbone reads none.")

    def pictures(self, before: Any, after: Any) -> tuple[Image.Image, Image.Image, bool | None]:
        """The images as they are compared, and whether they could be aligned."""
        before, after = self.spec.picture(before), self.spec.picture(after)
        if not self.align:
            return before, after, None
        motion = find_motion(before, after)
        return (
            (before, after, False)
            if motion is None
            else (moved(before, after, motion), after, True)
        )

    def scene(self, pair: Any) -> Scene:
        if isinstance(pair, str | bytes) or len(pair) != 2:
            raise DataError("Each pair must hold two images: (before, after).")
        read = self.spec.read
        if not self.spec.backbone.reads_pictures:
            return Scene([(0, 0, *self.spec.size_of(pair[1]))], [(read(pair[0]), read(pair[1]))])
        before, after, aligned = self.pictures(*pair)
        if not self.tile:
            return Scene([(0, 0, *after.size)], [(read(before), read(after))], aligned)
        if before.size != after.size:
            before = before.resize(after.size)
        boxes = tiles_of(after.size, self.tile)
        corners = ((x, y, x + width, y + height) for x, y, width, height in boxes)
        return Scene(boxes, ((read(before.crop(c)), read(after.crop(c))) for c in corners), aligned)


def tiles_of(size: tuple[int, int], side: int) -> list[Box]:
    """Row by row. The last of a row or column overlaps its neighbour, and so keeps the scale."""
    width, height = (min(side, length) for length in size)
    lefts, tops = (
        [*range(0, n - step, step), n - step] for n, step in zip(size, (width, height), strict=True)
    )
    return [(left, top, width, height) for top in tops for left in lefts]
