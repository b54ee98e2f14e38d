"""The config of a user's own table of pairs."""

from dataclasses import dataclass
from pathlib import Path

from diffjax.datasets.config import DataConfig, required
from diffjax.datasets.pairs import read_pairs
from diffjax.options import option, values_of
from diffjax.records import Dataset


@dataclass(frozen=True)
class SplittingConfig(DataConfig):
    split_seed: int = option(0, "Seeds the splits that the data does not give.")
    stable_splits: bool = option(True, "A pair keeps such a split when rows are added.")


@dataclass(frozen=True)
class PairsConfig(SplittingConfig):
    columns: str = option(
        "", "Your names for the columns: before:img1,after:img2,caption:text.", free=True
    )
    encoding: str = option("", "The table's encoding, such as cp1252. Empty: detected.", free=True)
    before_folder: str = option(
        "", "Where the before images are, from the table; {split} is a row's split.", free=True
    )
    after_folder: str = option("", "Likewise for the after images.", free=True)
    facts: str = option(
        "",
        "Columns of phrases that a true caption states: kind,place. Only for scoring.",
        free=True,
        listed=True,
    )

    def load(self, path: Path | None) -> Dataset:
        table = required(path, "pairs", "a CSV with before, after and caption")
        return read_pairs(table, **values_of(self))
