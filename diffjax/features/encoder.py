"""Pairs of images as batches of features and proposals, which is what a trained model reads."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from diffjax.devices import on_all_devices, on_cpu
from diffjax.features.spec import FeatureSpec
from diffjax.images.geometry import Homography
from diffjax.images.grid import Grid
from diffjax.images.pair import ImagePair
from diffjax.records import Box

Features = Callable[[Sequence[Any]], np.ndarray]

_LARGEST_BATCH = 32
_FEATURE_VALUES_PER_BATCH = 7_000_000
_ACCELERATOR_FACTOR = 4


class Inputs(NamedTuple):
    """A batch for a trained model. Most arrays after the grids are those of its `Context`."""

    before: Any
    after: Any
    proposals: Any = None
    proposal_rank: Any = None
    change_bias: Any = None
    layout: Any = None  # of the detected changes, which only the choice of a caption reads

    def rows(self, numbers: Sequence[int], size: int = 0) -> "Inputs":
        """Those rows, with the last one repeated up to `size`, so that a program compiles once."""
        chosen = [*numbers, *[numbers[-1]] * (size - len(numbers))]
        return Inputs(*(None if array is None else array[chosen] for array in self))


class Place(NamedTuple):
    """What is kept of an `ImagePair` once it is encoded, since its pixels are many."""

    box: Box
    valid: np.ndarray | None
    is_tile: bool
    to_before: Homography
    ground: Grid | None = None


class Batch(NamedTuple):
    inputs: Inputs
    places: list[Place]  # of the first rows; the others are padding

    @property
    def size(self) -> int:
        return len(self.places)


@dataclass(frozen=True)
class Encoder:
    """`features` and `propose` take a pair's sources, or with `reads_pixels` its pixels."""

    spec: FeatureSpec
    features: Features
    propose: Callable[[Any, Any], np.ndarray] | None = None
    reads_pixels: bool = False

    @property
    def batch_size(self) -> int:
        fitting = _FEATURE_VALUES_PER_BATCH // math.prod(self.spec.shape)
        return max(1, min(_LARGEST_BATCH, fitting)) * (1 if on_cpu() else _ACCELERATOR_FACTOR)

    def __call__(self, pairs: Iterable[ImagePair], always_pads: bool = False) -> Iterator[Batch]:
        """A pair that comes alone is quicker unpadded, but may then round otherwise."""
        prepared, is_first = on_all_devices(self._prepared, pairs), True
        while rows := list(itertools.islice(prepared, self.batch_size)):
            images, proposals, places = zip(*rows, strict=True)
            grids = self.features([image for both in images for image in both])
            inputs = Inputs(grids[::2], grids[1::2], np.stack(proposals) if self.propose else None)
            is_alone = is_first and len(rows) == 1 and not always_pads
            yield Batch(
                inputs.rows(range(len(rows)), 1 if is_alone else self.batch_size), [*places]
            )
            is_first = False

    def _prepared(self, pair: ImagePair) -> tuple[Sequence[Any], np.ndarray | None, Place]:
        images = (pair.before, pair.after) if self.reads_pixels else pair.sources
        proposals = self.propose(*images) if self.propose else None
        valid = pair.valid if self.reads_pixels else None
        place = Place(pair.box, valid, pair.part is not None, pair.to_before, pair.ground)
        return list(map(self.spec.read, images)) if self.reads_pixels else images, proposals, place
