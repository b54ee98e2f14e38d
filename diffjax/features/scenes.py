"""From a user's two images to what the backbone is shown: on one ground, aligned, and in tiles."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from diffjax.errors import DataError, SettingsError
from diffjax.features.canvas import Canvas, Pictures, Window, on_common_ground
from diffjax.features.spec import FeatureSpec
from diffjax.features.tiling import Tiling
from diffjax.images import MAX_PIXELS
from diffjax.images.registration import AlignedImage, Motion, find_motion, moved
from diffjax.records import Box, ImageRef

_SMALLEST_TILE = 32
_LARGER = 1.5  # a map is tiled if it is so many times as wide or as high as a training image


class View(NamedTuple):
    """What one caption is made from: pixels, or images whose features are stored."""

    before: Any
    after: Any
    proposals: np.ndarray | None = None


@dataclass(frozen=True)
class Scene:
    box: Box  # in the after image: all of it, or a tile
    view: View
    aligned: bool | None = None
    measured: np.ndarray | None = None  # as the box's `Window` has it
    is_tile: bool = False


@dataclass(frozen=True)
class Framing:
    """How a pair is brought before the backbone. A `tile` of 0 takes the whole images."""

    spec: FeatureSpec
    align: bool = False
    tile: int = 0
    propose: Callable[[Any, Any], np.ndarray] | None = None  # the model's
    ground_size: tuple[float, float] | None = None  # in metres; larger maps are tiled to it

    def __post_init__(self) -> None:
        if self.tile and not (isinstance(self.tile, Integral) and self.tile >= _SMALLEST_TILE):
            raise SettingsError(
                f"--tile={self.tile!r} must be a whole number of at least {_SMALLEST_TILE} pixels."
            )
        object.__setattr__(self, "tile", int(self.tile or 0))  # JSON knows no NumPy integer
        if (self.align or self.tile) and not self.spec.backbone.reads_pictures:
            raise SettingsError("--align and --tile need images, and this backbone reads none.")

    def canvas(self, before: Any, after: Any) -> Canvas:
        """The images as they are compared."""
        canvas = Canvas.of(before, after, self.spec.levels, self.spec.picture)
        if not self.align:
            return canvas
        window = _whole(canvas, "align; give --noalign, or cut them into parts")
        motion = _motion(window)
        before = moved(window.before, window.after, motion) if motion else window.before
        pictures = Pictures(before, window.after, window.measured)
        return replace(canvas, source=pictures, aligned=bool(motion))

    def registered(self, before: ImageRef, after: ImageRef) -> tuple[ImageRef, bool | None]:
        """A data set's before image as `canvas` shows it, and whether it could be aligned."""
        levels = self.spec.levels
        shown = on_common_ground(before, after, levels)
        if not self.align:
            return shown, None
        motion = _motion(Canvas.of(before, after, levels, self.spec.picture).whole())
        return (AlignedImage(shown, after, levels, motion), True) if motion else (shown, False)

    def view(self, before: Any, after: Any) -> View:
        return View(self.spec.read(before), self.spec.read(after), self._proposals(before, after))

    def _proposals(self, before: Any, after: Any) -> np.ndarray | None:
        return self.propose(before, after) if self.propose else None

    def scene(self, pair: Any) -> Scene | Tiling:
        before, after = two_images(pair)
        if not self.spec.backbone.reads_pictures:
            return Scene((0, 0, *self.spec.size_of(after)), self.view(before, after))
        canvas = self.canvas(before, after)
        if tile := self._tile_for(canvas):
            return Tiling.of(canvas, tile)
        return self.whole_scene(canvas)

    def whole_scene(self, canvas: Canvas) -> Scene:
        box, before, after, measured = _whole(canvas, "read whole; give --tile=PIXELS")
        return Scene(box, self.view(before, after), canvas.aligned, measured)

    def tile_scene(self, window: Window) -> Scene:
        view = self.view(window.before, window.after)
        return Scene(window.box, view, measured=window.measured, is_tile=True)

    def stored_scene(self, before: Any, after: Any) -> Scene:
        """Of images whose features are at hand, so that only proposals need their pixels."""
        view = View(before, after, self._proposals(before, after))
        return Scene((0, 0, *self.spec.size_of(after)), view)

    def _tile_for(self, canvas: Canvas) -> tuple[int, int] | None:
        if self.tile:
            return self.tile, self.tile
        if not (self.ground_size and canvas.ground and canvas.ground.grid.is_on_earth):
            return None
        pixel = canvas.ground.grid.pixel_metres()
        tile = np.divide(self.ground_size, pixel)
        if (canvas.size <= _LARGER * tile).all():
            return None
        if (tile.round() < np.minimum(_SMALLEST_TILE, self.spec.size[::-1]) / 2).any():
            raise DataError(
                f"{canvas.names} are too coarse for this run: its training images were "
                f"{self.ground_size[0]:,.0f} m wide, which is {tile[0]:.0f} pixels here. Use finer "
                "images, or choose the scale yourself with --tile=PIXELS."
            )
        return round(tile[0]), round(tile[1])


def two_images(pair: Any) -> tuple[Any, Any]:
    if isinstance(pair, str | bytes) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise DataError("Each pair must hold two images, as in [(before, after), (before, after)].")
    before, after = pair
    return before, after


def _whole(canvas: Canvas, remedy: str) -> Window:
    if canvas.ground and math.prod(canvas.size) > MAX_PIXELS:
        raise DataError(f"{canvas.names} have over {MAX_PIXELS:,} pixels, too many to {remedy}.")
    return canvas.whole()


def _motion(window: Window) -> Motion | None:
    before = window.before
    if window.measured is not None:  # What was filled in would vote for no motion.
        before = Image.fromarray(np.asarray(before) * window.measured[..., None])
    return find_motion(before, window.after)


def views_of(scenes: Iterable[Scene]) -> Iterator[View]:
    return (scene.view for scene in scenes)
