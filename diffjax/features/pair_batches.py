"""Pairs of images as batches of features, for captioning."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from diffjax.devices import on_cpu
from diffjax.features.spec import FeatureSpec

Features = Callable[[Sequence[Any]], np.ndarray]
ImagePair = tuple[Any, Any]

_LARGEST_BATCH = 32
_FEATURE_VALUES_PER_BATCH = 7_000_000
_ACCELERATOR_FACTOR = 4


def pairs_at_once(spec: FeatureSpec) -> int:
    pairs = max(1, min(_LARGEST_BATCH, _FEATURE_VALUES_PER_BATCH // math.prod(spec.shape)))
    return pairs if on_cpu() else _ACCELERATOR_FACTOR * pairs


def feature_batches(
    pairs: Iterable[ImagePair], features: Features, spec: FeatureSpec, always_full: bool = False
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yields (real pairs, before, after), padded to one size so that all compiles once.

    A pair that comes alone is quicker unpadded, but may then round differently.
    """
    size, remaining = pairs_at_once(spec), iter(pairs)
    for number in itertools.count():
        if not (batch := list(itertools.islice(remaining, size))):
            return
        grids = features([image for pair in batch for image in pair])
        is_alone = number == 0 and len(batch) == 1 and not always_full
        rows = 2 * np.minimum(np.arange(1 if is_alone else size), len(batch) - 1)
        yield len(batch), grids[rows], grids[rows + 1]
