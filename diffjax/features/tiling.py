"""A large scene, examined tile by tile."""

import collections
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from tqdm import tqdm

from diffjax.features.canvas import Canvas, Window
from diffjax.images.maps.ground import no_common_ground
from diffjax.records import Box

logger = logging.getLogger(__name__)

Found = TypeVar("Found")

_MANY_TILES = 100


class Memory(Protocol):
    """What earlier attempts found in each tile. A dict is one."""

    def get(self, box: Box, /) -> Any: ...

    def __setitem__(self, box: Box, found: Any, /) -> None: ...


@dataclass(frozen=True)
class Tiling:
    canvas: Canvas
    boxes: list[Box]

    @classmethod
    def of(cls, canvas: Canvas, tile: tuple[int, int]) -> "Tiling":
        """Over the common ground, widened where that is less than a tile."""
        canvas.warn_of_stretching()
        corner, size = canvas.extent[:2], canvas.extent[2:]
        width, height = (
            int(min(n, max(s, t))) for n, s, t in zip(canvas.size, size, tile, strict=True)
        )
        left, top = min(corner[0], canvas.size[0] - width), min(corner[1], canvas.size[1] - height)
        boxes = tiles_of((width, height), *tile)
        return cls(canvas, [(left + x, top + y, wide, high) for x, y, wide, high in boxes])

    def examined(
        self, examine: Callable[[Iterator[Window]], Iterator[Found]], memory: Memory | None = None
    ) -> dict[Box, Found]:
        """Row by row, without the tiles that hold no data. `examine` may read ahead."""
        memory = {} if memory is None else memory
        found = {box: memory.get(box) for box in self.boxes}
        left = [box for box in self.boxes if found[box] is None]
        waiting: collections.deque[Box] = collections.deque()
        total, done = len(found), len(found) - len(left)
        if total >= _MANY_TILES:
            earlier = f", of which {done:,} are done already" * bool(done)
            logger.info("%s tiles of %dx%d pixels%s.", f"{total:,}", *self.boxes[0][2:], earlier)
        with tqdm(
            total=total, initial=done, unit="tile", disable=None, leave=False, delay=1
        ) as bar:

            def windows() -> Iterator[Window]:
                for window in map(self.canvas.window, left):
                    if window.is_empty:
                        bar.update()
                    else:
                        waiting.append(window.box)
                        yield window

            for result in examine(windows()):
                box = waiting.popleft()
                found[box] = memory[box] = result
                bar.update()
        if not (results := {box: result for box, result in found.items() if result is not None}):
            raise no_common_ground(self.canvas.names)
        return results


def tiles_of(size: tuple[int, int], wide: int, high: int = 0) -> list[Box]:
    """Row by row. The last of a row or column overlaps its neighbour, and so keeps the scale."""
    width, height = min(wide, size[0]), min(high or wide, size[1])
    lefts, tops = (
        [*range(0, n - step, step), n - step] for n, step in zip(size, (width, height), strict=True)
    )
    return [(left, top, width, height) for top in tops for left in lefts]
