"""All that a model is trained from."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diffjax.features.batches import BatchPlan, pad_tokens
from diffjax.features.cache import CachedFeatures
from diffjax.metrics.changes import is_unchanged
from diffjax.records import Dataset, Pair
from diffjax.settings import Settings
from diffjax.workflows.data import caption_words
from diffjax.workflows.restoring import Fixtures
from diffjax.workflows.warm_start import Source

_MOST_REFERENCES = 5


@dataclass(frozen=True)
class Materials:
    settings: Settings
    dataset: Dataset
    pairs: Sequence[Pair]  # for training, with any augmented copies
    features: CachedFeatures
    fixtures: Fixtures
    source: Source | None = None  # of --init_from

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        encoded = [self.fixtures.vocabulary.encode(caption_words(text)) for text in texts]
        length = min(max(map(len, encoded)), self.settings.max_length + 2)
        return pad_tokens(encoded, length)

    @functools.cached_property
    def changed(self) -> np.ndarray:
        return np.array([not is_unchanged(pair, self.dataset.grammar) for pair in self.pairs])

    @functools.cached_property
    def _tokens(self) -> np.ndarray:
        return self.encode([text for pair in self.pairs for text in pair.captions])

    @functools.cached_property
    def plan(self) -> BatchPlan:
        settings = self.settings
        return BatchPlan(
            self._tokens,
            [len(pair.captions) for pair in self.pairs],
            batch_size=settings.batch_size,
            captions_per_pair=settings.captions_per_pair,
            visits=settings.visits_per_epoch,
            group_by_length=settings.group_by_length,
            seed=settings.seed,
        )

    @functools.cached_property
    def plan_with_references(self) -> BatchPlan:
        """Each pair comes with enough of its captions to judge a new one."""
        counts = [len(pair.captions) for pair in self.pairs]
        return BatchPlan(
            self._tokens,
            counts,
            batch_size=self.settings.batch_size,
            captions_per_pair=min(_MOST_REFERENCES, max(counts)),
            visits=1,
            group_by_length=False,
            seed=self.settings.seed,
            one_length=True,
        )
