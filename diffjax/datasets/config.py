"""What describes a data set: its flags, its reader, its recipes and its own tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from diffjax.datasets.published import Benchmark
from diffjax.errors import SettingsError
from diffjax.options import Values
from diffjax.records import Dataset, Pair


@dataclass(frozen=True)
class ExtraTest:
    """Further pairs on which a run is scored."""

    pairs: Sequence[Pair]
    split: str = "test"  # it is scored along with this split
    provenance: str = ""
    rewrite: Callable[[str, Pair], str] | None = None  # a caption of a pair, before it is scored


class DataConfig:
    """A frozen dataclass, whose fields are the data set's flags. Only `load` is required."""

    # A pair that scores under 1 in any of these `metrics` counts as a mistake in the gallery.
    decisive_metrics: ClassVar[tuple[str, ...]] = ()
    paper_model: ClassVar[str] = "dirl"  # what --preset=paper trains unasked

    def load(self, path: Path | None) -> Dataset:
        """Reads what --data names, if anything."""
        raise NotImplementedError

    def recipe(self, preset: str, model: str) -> Values:
        """Any settings that suit this data under a preset. They win over the model's recipe."""
        return {}

    def recipe_without_data(self, preset: str, model: str) -> Values:
        """`recipe` where no --data is given, for a data set that then generates its own."""
        return self.recipe(preset, model)

    def fitted(self, data: Dataset) -> Values:
        """Any settings of the quick preset that follow from the pairs themselves."""
        return {}

    @property
    def is_augmented(self) -> bool:
        return False

    def training_pairs(self, data: Dataset) -> Sequence[Pair]:
        """The training split, followed by any augmented copies."""
        return data.splits["train"]

    def added_words(self) -> Sequence[str]:
        """Texts whose words augmentation may write; only the split's own words are counted."""
        return ()

    def extra_tests(self, data: Dataset) -> dict[str, ExtraTest]:
        """By their names in results.json."""
        return {}

    def metrics(self, pair: Pair, caption: str) -> dict[str, float]:
        """Scores of one caption by name. Each is averaged over the pairs that have it."""
        return {}

    def benchmark(self) -> Benchmark | None:
        """The published scores that a report sets beside a run's."""
        return None


class PublishedConfig(DataConfig):
    """A known data set, whose recipes need no fitting."""


def required(path: Path | None, dataset: str, what: str = "its folder") -> Path:
    if path is None:
        raise SettingsError(f"--dataset={dataset} needs --data=PATH, naming {what}")
    return path
