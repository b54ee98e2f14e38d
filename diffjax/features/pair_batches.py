"""Pairs of images as batches of features, for captioning."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from diffjax.devices import on_cpu
from diffjax.features.scenes import View
from diffjax.features.spec import FeatureSpec

Features = Callable[[Sequence[Any]], np.ndarray]

_LARGEST_BATCH = 32
_FEATURE_VALUES_PER_BATCH = 7_000_000
_ACCELERATOR_FACTOR = 4


class Inputs(NamedTuple):
    """A batch for a trained model. The arrays after the grids are those of its `Context`."""

    before: Any
    after: Any
    proposals: Any = None
    proposal_rank: Any = None
    change_bias: Any = None


def pairs_at_once(spec: FeatureSpec) -> int:
    pairs = max(1, min(_LARGEST_BATCH, _FEATURE_VALUES_PER_BATCH // math.prod(spec.shape)))
    return pairs if on_cpu() else _ACCELERATOR_FACTOR * pairs


def feature_batches(
    views: Iterable[View], features: Features, spec: FeatureSpec, always_full: bool = False
) -> Iterator[tuple[int, Inputs]]:
    """Yields how many pairs are real, and a batch padded to one size so that all compiles once.

    A pair that comes alone is quicker unpadded, but may then round differently.
    """
    size, remaining = pairs_at_once(spec), iter(views)
    for number in itertools.count():
        if not (batch := list(itertools.islice(remaining, size))):
            return
        grids = features([image for view in batch for image in view[:2]])
        is_alone = number == 0 and len(batch) == 1 and not always_full
        rows = np.minimum(np.arange(1 if is_alone else size), len(batch) - 1)
        yield (
            len(batch),
            Inputs(grids[2 * rows], grids[2 * rows + 1], proposals_of(batch[i] for i in rows)),
        )


def proposals_of(views: Iterable[View]) -> np.ndarray | None:
    found = [view.proposals for view in views if view.proposals is not None]
    return np.stack(found) if found else None
