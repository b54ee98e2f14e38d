"""All that a model is trained from."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.errors import DataError
from diffjax.features.batches import BatchPlan, ScenePlan, pad_tokens
from diffjax.features.cache import CachedFeatures
from diffjax.features.encoder import Batch, Features
from diffjax.features.store import FeatureStore
from diffjax.metrics.changes import is_unchanged
from diffjax.models.config import PretrainedConfig
from diffjax.records import Dataset, Pair
from diffjax.runs.artifacts import Artifacts
from diffjax.settings import Settings
from diffjax.training.warm_start import Source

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
class TrainingSet:
    settings: Settings
    dataset: Dataset
    pairs: Sequence[Pair]  # for training, with any augmented copies
    store: FeatureStore
    features: CachedFeatures
    artifacts: Artifacts
    source: Source | None = None  # of --init_from

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        encoded = list(map(self.artifacts.vocabulary.tokens_of, texts))
        length = min(max(map(len, encoded)), self.settings.max_length + 2)
        return pad_tokens(encoded, length)

    @functools.cached_property
    def changed(self) -> np.ndarray:
        return np.array([not is_unchanged(pair, self.dataset.grammar) for pair in self.pairs])

    def proposals(self, numbers: np.ndarray) -> np.ndarray | None:
        rows = self.store.proposals(self.pairs[i] for i in numbers.tolist())
        return None if rows is None else np.stack(rows)

    def batches(self, pairs: Sequence[Pair], features: Features) -> Iterator[Batch]:
        """As captioning has them."""
        return self.store.encoder(pairs, features)(self.store.image_pairs(pairs))

    @functools.cached_property
    def _tokens(self) -> np.ndarray:
        return self.encode([text for pair in self.pairs for text in pair.captions])

    @functools.cached_property
    def batch_plan(self) -> BatchPlan | ScenePlan:
        return self.batch_plan_for(self.settings.batch_size)

    def batch_plan_for(self, batch_size: int) -> BatchPlan | ScenePlan:
        settings, captions = self.settings, self.settings.captions_per_pair
        if settings.by_scene:
            scenes = scenes_of(self.pairs, self.changed)
            return self._planned(ScenePlan, batch_size, captions, scenes=scenes)
        order = {"visits": settings.visits_per_epoch, "group_by_length": settings.group_by_length}
        is_slow = isinstance(settings.model_config, PretrainedConfig)
        return self._planned(BatchPlan, batch_size, captions, slow_steps=is_slow, **order)

    def batch_plan_with_references(self) -> BatchPlan:
        """Each pair comes with enough of its captions to judge a new one."""
        captions = min(_MOST_REFERENCES, max(len(pair.captions) for pair in self.pairs))
        order = {"visits": 1, "group_by_length": False, "one_length": True}
        return self._planned(BatchPlan, self.settings.batch_size, captions, **order)

    def _planned(self, kind: Any, size: int, captions: int, **more: Any) -> Any:
        counts, seed = [len(pair.captions) for pair in self.pairs], self.settings.seed
        return kind(
            self._tokens, counts, batch_size=size, captions_per_pair=captions, seed=seed, **more
        )
