"""The one path from two images to a result.

    read       two files, arrays or maps  ->  ImagePair  the pixels, which count, and the ground
    match      ImagePair                  ->  ImagePair  with the before image laid over the after
    detect     ImagePair                  ->  Changes    the verdict, and where
    describe   ImagePair, Changes         ->  Caption    unless only the changes are wanted
    show       Changes, Caption           ->  `to_dict`, and the tables, maps and pages of `reports`

A large pair is cut into tiles after matching, and their results are joined. `changes`, `caption`,
jobs, validation, `evaluate`, `serve` and `review` all run this, so what is scored is what ships.
"""

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

from diffjax.errors import DataError
from diffjax.features.spec import FeatureSpec
from diffjax.images.capacity import is_heavy, pixels_of, require_memory
from diffjax.images.ignoring import areas_of, ignoring
from diffjax.images.pair import ImagePair, no_common_ground
from diffjax.images.registration import match
from diffjax.images.tiling import OVERLAP, checked_tile, tile_boxes, tiles_at
from diffjax.records import Box, Changes, Result, Tile
from diffjax.threads import cores, in_order

_MOST_READERS = 4  # each holds two whole photographs


class Model(Protocol):
    """A trained run, or what stands in for one. A batch is whatever `encode` makes of pairs."""

    @property
    def spec(self) -> FeatureSpec:
        """How images are read."""

    @property
    def compares_pages(self) -> bool:
        """Whether it follows a screenshot's rows itself, and at full resolution."""

    def read(self, before: Any, after: Any) -> ImagePair: ...

    def identity(self) -> str:
        """Changes with anything that could change a result."""

    def tile_for(self, pair: ImagePair) -> tuple[int, int] | None:
        """The width and height of tiles, for a pair that is too large to be seen whole."""

    def outlines(self, pair: ImagePair) -> bool:
        """Whether its regions get outlines, for which tiles overlap."""

    def joined(self, pair: ImagePair, tiles: Sequence[Tile[Any]]) -> Result | DataError:
        """The result of a pair, from those of its tiles."""

    def encode(self, pairs: Iterable[ImagePair]) -> Iterator[Any]: ...

    def map(self, work: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        """Like `map`, on as many devices as the model uses."""

    def detect(self, batch: Any) -> list[Changes]: ...


@runtime_checkable
class Describer(Protocol):
    """A model that also has words."""

    def describe(self, batch: Any, changes: list[Changes]) -> Sequence[Result | DataError]: ...


class Memory(Protocol):
    """What an earlier attempt found in the tiles of one pair. A dict is one."""

    def get(self, box: Box, /) -> Result | None: ...

    def __setitem__(self, box: Box, result: Result, /) -> None: ...


class Request(NamedTuple):
    """Two images, and the areas to ignore in just this pair."""

    before: Any
    after: Any
    ignore: Any = ()


@dataclass(frozen=True)
class Pipeline:
    """A `tile` of 0 leaves it to the model whether a pair is tiled."""

    model: Model
    align: bool = False
    tile: int = 0
    ignore: Any = ()  # in every pair

    def __post_init__(self) -> None:
        object.__setattr__(self, "tile", checked_tile(self.tile))
        object.__setattr__(self, "ignore", areas_of(self.ignore))
        self.model.spec.require_pictures(self.align or self.tile or self.ignore)

    def __call__(self, pairs: Iterable[Any]) -> Iterator[Any]:
        """Like `results`, but a pair that cannot be read raises its error."""
        for result in self.results(pairs):
            if isinstance(result, DataError):
                raise result
            yield result

    def results(
        self, pairs: Iterable[Any], memory_of: Callable[[Any], Memory] = lambda _: {}
    ) -> Iterator[Result | DataError]:
        """For each (before, after) or `Request`, or each `ImagePair` that is matched already."""
        # Batches run across pairs, so the model reads ahead of the results.
        unfinished: collections.deque[_Progress] = collections.deque()
        expected: collections.deque[tuple[_Progress, Box | None]] = collections.deque()

        def tiles() -> Iterator[ImagePair]:
            readers = min(cores(), _MOST_READERS)
            for given, pair, boxes, matching in in_order(self._opened, pairs, readers, is_heavy):
                unfinished.append(progress := _Progress(self.model, memory_of(given), matching))
                for tile in progress.tiles_to_examine(pair, boxes):
                    expected.append((progress, tile.part))
                    yield tile

        for results in self.model.map(self._examined, self.model.encode(tiles())):
            for result in results:
                progress, box = expected.popleft()
                progress.add(box, result)
            while unfinished and unfinished[0].is_done:
                yield unfinished.popleft().result()
        yield from (progress.result() for progress in unfinished)

    def matched(self, before: Any, after: Any, ignore: Any = ()) -> ImagePair:
        """Read and match: the two images as they are compared."""
        require_memory(before, after, pixels_of(before, after))
        pair = ignoring(self.model.read(before, after), (*self.ignore, *areas_of(ignore)))
        return match(pair, self.align, self.model.compares_pages)

    def _opened(self, given: Any) -> tuple[Any, ImagePair | DataError, list[Box], Changes]:
        """The pair, its tiles' boxes if it is not taken whole, and what matching has found."""
        if isinstance(given, ImagePair):
            return given, given, [], Changes()
        try:
            pair = self.matched(*_request(given))
            sizes = pair.to_before.size, pair.size
            matching = Changes(
                aligned=pair.aligned,
                not_compared=pair.not_compared(),
                before_not_compared=pair.before_not_compared(),
                sizes=None if sizes[0] == sizes[1] else sizes,
            )
            size = (self.tile, self.tile) if self.tile else self.model.tile_for(pair)
            if size and not pair.is_page:
                overlap = OVERLAP * self.model.outlines(pair)
                return given, pair, tile_boxes(pair, size, overlap), matching
            return given, pair.loaded(), [], matching
        except DataError as error:
            return given, error, [], Changes()

    def _examined(self, batch: Any) -> Sequence[Result | DataError]:
        """Detect and describe."""
        changes = self.model.detect(batch)
        return self.model.describe(batch, changes) if isinstance(self.model, Describer) else changes


@dataclass
class _Progress:
    """Of one pair. Many can wait for their batch, so only one that is tiled keeps its pixels."""

    model: Model
    memory: Memory
    matching: Changes
    found: dict[Box | None, Result | None] = field(default_factory=dict)  # None: the whole pair
    error: DataError | None = None
    tiled: ImagePair | None = None
    _awaited: int = 0
    _is_read: bool = False

    def tiles_to_examine(
        self, pair: ImagePair | DataError, boxes: list[Box]
    ) -> Iterator[ImagePair]:
        if isinstance(pair, DataError):
            self.error, self._is_read = pair, True
            return
        self.tiled = pair if boxes else None
        self.found = {box: self.memory.get(box) for box in boxes}
        left = [box for box in boxes if self.found[box] is None]
        try:
            for tile in tiles_at(pair, left, len(boxes)) if boxes else [pair]:
                self._awaited += 1
                yield tile
        except DataError as error:
            self.error = error
        self._is_read = True

    def add(self, box: Box | None, result: Result | DataError) -> None:
        self._awaited -= 1
        if isinstance(result, DataError):
            self.error = result
            return
        self.found[box] = result
        if box:
            self.memory[box] = result

    @property
    def is_done(self) -> bool:
        return self._is_read and not self._awaited

    def result(self) -> Result | DataError:
        result = self.error or self.found.get(None)
        if result is None:
            assert self.tiled
            tiles = [Tile(box, own) for box, own in self.found.items() if box and own]
            result = (
                self.model.joined(self.tiled, tiles)
                if tiles
                else no_common_ground(self.tiled.names)
            )
        if isinstance(result, DataError):
            return result
        matching = self.matching.matching
        matching["not_compared"] += result.not_compared
        return replace(result, **matching)


def _request(pair: Any) -> Request:
    if isinstance(pair, Request):
        return pair
    if isinstance(pair, str | bytes) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise DataError("Each pair must hold two images, as in [(before, after), (before, after)].")
    return Request(*pair)
