"""The config of a user's own table of pairs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from diffjax.datasets.config import DataConfig, required
from diffjax.datasets.image_columns import unpacked_images
from diffjax.datasets.pairs import TableLayout, given_pairs
from diffjax.datasets.python_inputs import as_given
from diffjax.datasets.reading_rules import PRESENT_RULES, ReadingRules
from diffjax.datasets.saved import SAVED_NAME, read_saved, with_facts
from diffjax.datasets.table_files import table_parts
from diffjax.options import NO_FLAG, option
from diffjax.records import Dataset


@dataclass(frozen=True)
class SplittingConfig(DataConfig):
    split_seed: int = option(0, "Seeds the splits that the data does not give.")
    reading_rules: ReadingRules = field(default=PRESENT_RULES, kw_only=True, metadata=NO_FLAG)

    def split(self, given: Dataset) -> Dataset:
        return self.reading_rules.split(given, self.split_seed)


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
        return self.split(self.given(path, unpacked_images()))

    def given(self, data: Any, unpack_to: Path) -> Dataset:
        """The pairs of a path or of Python's objects, in only the splits that those give."""
        layout = TableLayout(self.columns, self.encoding, self.before_folder, self.after_folder)
        if data is not None and not isinstance(data, Path):
            return with_facts(as_given(data, layout, self.facts, unpack_to), self.facts)
        path = required(data, "pairs", "a CSV with before, after and caption")
        if path.name == SAVED_NAME:
            return with_facts(read_saved(path), self.facts)
        return given_pairs(table_parts(path), layout, self.facts, self.reading_rules, unpack_to)

    def usable(self, dataset: Dataset) -> Dataset:
        return self.reading_rules.usable(dataset, self.split_seed)
