"""From a user's two images to what the backbone is shown: aligned, and cut into tiles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from diffjax.errors import DataError, SettingsError
from diffjax.features.spec import FeatureSpec
from diffjax.images.alignment import Motion, find_motion, moved
from diffjax.records import Box

_SMALLEST_TILE = 32
CANNOT_ALIGN = "too little in them matches, so they are compared as they are"


class View(NamedTuple):
    """What one caption is made from: pixels, or images whose features are stored."""

    before: Any
    after: Any
    proposals: np.ndarray | None = None


@dataclass(frozen=True)
class Scene:
    boxes: list[Box]  # in the after image: all of it, or its tiles
    views: Iterable[View]  # for each box; it can be read only once
    aligned: bool | None = None


@dataclass(frozen=True)
class Framing:
    """How a pair is brought before the backbone. A `tile` of 0 takes the whole images."""

    spec: FeatureSpec
    align: bool = False
    tile: int = 0
    propose: Callable[[Any, Any], np.ndarray] | None = None  # the model's

    def __post_init__(self) -> None:
        if self.tile and not (isinstance(self.tile, int) and self.tile >= _SMALLEST_TILE):
            raise SettingsError(f"--tile={self.tile} must be at least {_SMALLEST_TILE} pixels.")
        if (self.align or self.tile) and not self.spec.backbone.reads_pictures:
            raise SettingsError("--align and --tile need images, and this backbone reads none.")

    def motion(self, before: Any, after: Any) -> Motion | None:
        """What moves `before` onto `after`, if that is asked for and can be found."""
        return find_motion(*map(self.spec.picture, (before, after))) if self.align else None

    def pictures(self, before: Any, after: Any) -> tuple[Image.Image, Image.Image, bool | None]:
        """The images as they are compared, and whether they could be aligned."""
        before, after = self.spec.picture(before), self.spec.picture(after)
        if motion := self.motion(before, after):
            return moved(before, after, motion), after, True
        return before, after, False if self.align else None

    def view(self, before: Any, after: Any) -> View:
        return View(self.spec.read(before), self.spec.read(after), self._proposals(before, after))

    def _proposals(self, before: Any, after: Any) -> np.ndarray | None:
        return self.propose(before, after) if self.propose else None

    def scene(self, pair: Any) -> Scene:
        if isinstance(pair, str | bytes) or len(pair) != 2:
            raise DataError("Each pair must hold two images: (before, after).")
        if not self.spec.backbone.reads_pictures:
            return Scene([(0, 0, *self.spec.size_of(pair[1]))], [self.view(*pair)])
        before, after, aligned = self.pictures(*pair)
        if not self.tile:
            return Scene([(0, 0, *after.size)], [self.view(before, after)], aligned)
        if before.size != after.size:
            before = before.resize(after.size)
        boxes = tiles_of(after.size, self.tile)
        corners = ((x, y, x + width, y + height) for x, y, width, height in boxes)
        return Scene(boxes, (self.view(before.crop(c), after.crop(c)) for c in corners), aligned)

    def stored_scene(self, before: Any, after: Any) -> Scene:
        """Of images whose features are at hand, so that only proposals need their pixels."""
        view = View(before, after, self._proposals(before, after))
        return Scene([(0, 0, *self.spec.size_of(after))], [view])


def tiles_of(size: tuple[int, int], side: int) -> list[Box]:
    """Row by row. The last of a row or column overlaps its neighbour, and so keeps the scale."""
    width, height = (min(side, length) for length in size)
    lefts, tops = (
        [*range(0, n - step, step), n - step] for n, step in zip(size, (width, height), strict=True)
    )
    return [(left, top, width, height) for top in tops for left in lefts]


def views_of(scenes: Iterable[Scene]) -> Iterator[View]:
    return (view for scene in scenes for view in scene.views)
