"""A trained model with its backbone: images in, captions out."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from diffjax.errors import DataError
from diffjax.features.extractor import Extractor
from diffjax.records import AttentionMaps, Caption, Weights
from diffjax.settings import Settings
from diffjax.vocabulary import Vocabulary
from diffjax.workflows.predictors import Predictor

Features = Callable[[Sequence[Any]], np.ndarray]
ImagePair = tuple[Any, Any]

_LARGEST_BATCH = 32
_FEATURE_VALUES_PER_BATCH = 7_000_000


def feature_batches(
    pairs: Iterable[ImagePair], features: Features, settings: Settings
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yields (real pairs, before, after), padded to one size so that all compiles once."""
    affordable = _FEATURE_VALUES_PER_BATCH // math.prod(settings.features.shape)
    size, remaining = max(1, min(_LARGEST_BATCH, affordable)), iter(pairs)
    for number in itertools.count():
        if not (batch := list(itertools.islice(remaining, size))):
            return
        if any(isinstance(pair, str | bytes) or len(pair) != 2 for pair in batch):
            raise DataError("Each pair must hold two images: (before, after).")
        grids = features([image for pair in batch for image in pair])
        is_alone = number == 0 and len(batch) == 1
        rows = 2 * np.minimum(np.arange(1 if is_alone else size), len(batch) - 1)
        yield len(batch), grids[rows], grids[rows + 1]


class Captioner:
    """`diffjax.load` makes one. `tuned` are the backbone's weights that training has changed."""

    def __init__(
        self,
        settings: Settings,
        vocabulary: Vocabulary,
        predictor: Predictor,
        backbone: Weights,
        tuned: Weights,
    ):
        self.settings = settings
        self.vocabulary = vocabulary
        self._predictor = predictor
        self.is_fine_tuned = bool(tuned)
        self.backbone = backbone | tuned

    @functools.cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.settings.features, self.backbone)

    def caption(self, before: Any, after: Any, *, attention: bool = False) -> Caption:
        """Describes the change between two paths, PIL images, arrays or files' bytes."""
        return next(self.caption_many([(before, after)], attention=attention))

    def caption_many(
        self,
        pairs: Iterable[ImagePair],
        *,
        attention: bool = False,
        features: Features | None = None,
    ) -> Iterator[Caption]:
        """Captions (before, after) pairs in batches. `features` replaces the backbone."""
        batches = feature_batches(pairs, features or self.extractor, self.settings)
        for count, before, after in batches:
            tokens = self._predictor.tokens(before, after)
            maps = self._predictor.maps(before, after, tokens) if attention else None
            for i in range(count):
                words = tuple(self.vocabulary.decode(tokens[i].tolist()))
                own = None if maps is None else self._maps_of(maps, i, len(words))
                yield Caption(self.vocabulary.sentence(words), words, own)

    def _maps_of(self, maps: tuple[np.ndarray, Any, Any], pair: int, length: int) -> AttentionMaps:
        words, heads, matching = maps
        grid = self.settings.features.grid
        return AttentionMaps(
            words[pair, :length].reshape(length, 2, *grid).copy(),
            None if heads is None else heads[pair].reshape(-1, *grid).copy(),
            None if matching is None else matching[pair].copy(),
        )
