"""All that a model is trained from."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from diffjax.errors import DataError
from diffjax.features.batches import BatchPlan, ScenePlan, pad_tokens
from diffjax.features.cache import CachedFeatures
from diffjax.metrics.changes import is_unchanged
from diffjax.records import Dataset, Pair
from diffjax.settings import Settings
from diffjax.workflows.data import caption_words
from diffjax.workflows.proposing import proposals_for
from diffjax.workflows.restoring import Fixtures
from diffjax.workflows.warm_start import Source

_MOST_REFERENCES = 5


def scenes_of(pairs: Sequence[Pair], changed: np.ndarray) -> list[list[tuple[int, int]]]:
    """For each group, the numbers of its changed and unchanged pairs, two by two."""
    groups: dict[str | None, tuple[list[int], list[int]]] = {}
    for number, pair in enumerate(pairs):
        groups.setdefault(pair.group, ([], []))[not changed[number]].append(number)
    if None in groups or any(len(one) != len(other) for one, other in groups.values()):
        raise DataError(
            "--by_scene needs as many changed as unchanged pairs in every scene, as CLEVR-Change "
            "has. Give --noby_scene for this data."
        )
    return [list(zip(*kinds, strict=True)) for kinds in groups.values()]


@dataclass(frozen=True)
class Materials:
    settings: Settings
    dataset: Dataset
    pairs: Sequence[Pair]  # for training, with any augmented copies
    features: CachedFeatures
    fixtures: Fixtures
    source: Source | None = None  # of --init_from
    _proposals: dict[int, np.ndarray] = field(default_factory=dict)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        encoded = [self.fixtures.vocabulary.encode(caption_words(text)) for text in texts]
        length = min(max(map(len, encoded)), self.settings.max_length + 2)
        return pad_tokens(encoded, length)

    @functools.cached_property
    def changed(self) -> np.ndarray:
        return np.array([not is_unchanged(pair, self.dataset.grammar) for pair in self.pairs])

    def proposals(self, numbers: np.ndarray) -> np.ndarray | None:
        """Of the training pairs with these numbers. Each pair's are found once, when first used."""
        for number in [n for n in set(numbers.tolist()) if n not in self._proposals]:
            images = [(self.pairs[number].before, self.pairs[number].after)]
            if not (found := proposals_for(self.settings, images)):
                return None
            self._proposals[number] = found["proposals"][0]
        return np.stack([self._proposals[number] for number in numbers.tolist()])

    @functools.cached_property
    def _tokens(self) -> np.ndarray:
        return self.encode([text for pair in self.pairs for text in pair.captions])

    @functools.cached_property
    def plan(self) -> BatchPlan | ScenePlan:
        return self.plan_for(self.settings.batch_size)

    def plan_for(self, batch_size: int) -> BatchPlan | ScenePlan:
        settings, counts = self.settings, [len(pair.captions) for pair in self.pairs]
        shared = {
            "batch_size": batch_size,
            "captions_per_pair": settings.captions_per_pair,
            "seed": settings.seed,
        }
        if settings.by_scene:
            return ScenePlan(self._tokens, counts, scenes_of(self.pairs, self.changed), **shared)
        visits, by_length = settings.visits_per_epoch, settings.group_by_length
        return BatchPlan(
            self._tokens,
            counts,
            visits=visits,
            group_by_length=by_length,
            one_length=False,
            **shared,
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
