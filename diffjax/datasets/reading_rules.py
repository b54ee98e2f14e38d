"""How the user's pairs become a run's splits and references."""

from dataclasses import dataclass

from diffjax.datasets.references import captioned_part, without_suggested_references
from diffjax.datasets.splitting import with_splits
from diffjax.files.columns import Header
from diffjax.records import Dataset


@dataclass(frozen=True)
class ReadingRules:
    """A run stores these fields, and keeps its rules for good.

    So a change that moves a pair or alters a reference raises `version`, and leaves the rules that
    it replaces in `runs/migrations.py`.
    """

    version: int = 2

    def header(self, header: Header) -> Header:
        return header

    def split(self, given: Dataset, seed: int) -> Dataset:
        return without_suggested_references(with_splits(given, seed))

    def usable(self, dataset: Dataset, seed: int) -> Dataset:
        return captioned_part(dataset, seed)


PRESENT_RULES = ReadingRules()
