"""The config of --dataset=tfds:NAME."""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from diffjax.datasets.catalog import DATASETS
from diffjax.datasets.config import DataConfig
from diffjax.datasets.distractors import DistractorsConfig, is_distractor
from diffjax.datasets.own_pairs import SplittingConfig
from diffjax.datasets.tfds import read_tfds
from diffjax.options import Values
from diffjax.records import Dataset, Pair


@dataclass(frozen=True)
class TfdsConfig(DistractorsConfig, SplittingConfig):
    name: ClassVar[str]
    source: ClassVar[DataConfig] = DataConfig()  # what `diffjax prepare` wrote it from

    @classmethod
    @functools.cache
    def named(cls, name: str) -> type["TfdsConfig"]:
        source = (DATASETS.known(re.split("[/:]", name)[0]) or DataConfig)()
        known = {"decisive_metrics": source.decisive_metrics, "paper_model": source.paper_model}
        return type(cls.__name__, (cls,), {"name": name, "source": source, **known})

    def load(self, path: Path | None) -> Dataset:
        data = self.split(read_tfds(self.name, path))
        if not self.changed_only:
            return data
        splits = {k: [p for p in pairs if not is_distractor(p)] for k, pairs in data.splits.items()}
        return replace(data, splits=splits)

    def recipe(self, preset: str, model: str) -> Values:
        source = self.source
        if isinstance(source, DistractorsConfig):
            source = replace(source, changed_only=self.changed_only)
        return source.recipe(preset, model) if preset == "paper" else {}

    def metrics(self, pair: Pair, caption: str) -> dict[str, float]:
        return self.source.metrics(pair, caption)
