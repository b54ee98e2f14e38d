"""The config of --dataset=tfds:NAME."""

import functools
import re
from pathlib import Path
from typing import ClassVar

from diffjax.datasets.catalog import DATASETS
from diffjax.datasets.config import DataConfig
from diffjax.datasets.own_pairs import SplittingConfig
from diffjax.datasets.tfds import read_tfds
from diffjax.records import Dataset, Pair


class TfdsConfig(SplittingConfig):
    name: ClassVar[str]
    source: ClassVar[DataConfig]  # what `diffjax prepare` wrote it from, whose metrics apply

    @classmethod
    @functools.cache
    def named(cls, name: str) -> type["TfdsConfig"]:
        source = (DATASETS.known(re.split("[/:]", name)[0]) or DataConfig)()
        known = {"name": name, "source": source, "decisive_metrics": source.decisive_metrics}
        return type(cls.__name__, (cls,), known)

    def load(self, path: Path | None) -> Dataset:
        return read_tfds(self.name, path, self.split_seed, self.stable_splits)

    def metrics(self, pair: Pair, caption: str) -> dict[str, float]:
        return self.source.metrics(pair, caption)
