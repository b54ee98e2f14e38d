"""All that the runs of earlier releases need. No other module knows of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from diffjax.datasets import splitting
from diffjax.datasets.own_pairs import SplittingConfig
from diffjax.datasets.reading_rules import ReadingRules
from diffjax.datasets.references import captioned_part
from diffjax.files.columns import Columns, Header
from diffjax.options import Values
from diffjax.records import Dataset, Pair, Weights
from diffjax.runs.folder import RunFolder
from diffjax.settings.combined import Settings

# What runs did before these settings existed, whatever their defaults become.
_BEFORE_THEY_EXISTED = {
    "repeat_guard": False,
    "least_probability": 0.005,
    "shake": 3,
    "jitter": 2,
    "noise_level": 16,
    "gap": 1 / 60,
    "strips": (2, 3, 5),
}
_FORMER_RULES = ("stable_splits", "captioned_only")  # which `_FirstRules` now holds
_FORMER_SETTINGS = (*_FORMER_RULES, "shared_draws")
FIRST_EXTENT = -1  # in place of a detector's `extent`, it stands for `first_extent`


def migrated_values(config: dict[str, Any]) -> Values:
    """The settings in a config.json, as this release names them."""
    values = _BEFORE_THEY_EXISTED | config["settings"]
    return {name: value for name, value in values.items() if name not in _FORMER_SETTINGS}


def migrated_detector(weights: Weights) -> Weights:
    """Up to 758577a, it stored neither its `Tuning` nor the slope of the verdict."""
    tuning = {
        "standing_out": 0.45,
        "share_of_highest": 0.6,
        "least_distance": 0.01,
        "wording_weight": 0.25,
        "progress_weight": 35,
        "progress_blur": 0.6,
        "extent": FIRST_EXTENT,
    }
    added: Weights = {name: np.array(value) for name, value in tuning.items()}
    if "verdict_offset" in weights:
        added["verdict"] = np.array([1, weights["verdict_offset"] / 2])
    return added | weights


def first_extent(evidence: np.ndarray) -> np.ndarray:
    """The cells that the regions of 758577a cover, by a rule with more parts than `extent`."""
    from scipy import ndimage

    evidence = evidence - max(0, np.quantile(evidence, 0.1))
    least = np.maximum(0.3 * evidence.max() + 2, 0.55 * ndimage.maximum_filter(evidence, 3))
    return evidence >= least.clip(max=evidence.max())


def predates_word_counts(run: RunFolder) -> bool:
    """A run of 8ee308c has neither its captions' spelling nor their phrase counts."""
    return "repeat_guard" not in run.recorded("settings")


def with_own_rules(settings: Settings, config: dict[str, Any]) -> Settings:
    """So that the run finds in its data the very splits and references that it began with."""
    stored = config.get("data", {}).get("reading_rules")
    if not isinstance(stored, dict):
        stored = config["settings"]
    is_present = stored.get("version") == ReadingRules.version
    if is_present or not isinstance(settings.data_config, SplittingConfig):
        return settings
    rules = _FirstRules(**{name: stored.get(name, False) for name in _FORMER_RULES})
    return replace(settings, data_config=replace(settings.data_config, reading_rules=rules))


@dataclass(frozen=True)
class _FirstRules(ReadingRules):
    """Up to 758577a: a comma could cut a caption, copies were apart, and any caption scored."""

    version: int = 1
    stable_splits: bool = False  # since 446cfa7
    captioned_only: bool = False  # since 758577a

    def header(self, header: Header) -> Header:
        unread = () if self.stable_splits else ("changed", "group")

        def read(columns: Columns) -> Columns:
            return {column: names for column, names in columns.items() if column not in unread}

        return replace(header, optional=read(header.optional), chosen=read(header.chosen), prose=())

    def split(self, given: Dataset, seed: int) -> Dataset:
        splits = {
            split: [replace(pair, suggested=()) for pair in pairs]
            for split, pairs in given.splits.items()
        }
        hold_out = _drawn_without_copies if self.stable_splits else _dealt_in_turn
        return splitting.with_splits(replace(given, splits=splits), seed, hold_out)

    def usable(self, dataset: Dataset, seed: int) -> Dataset:
        if not self.captioned_only:
            return dataset
        return captioned_part(dataset, seed, _drawn_without_copies)


_drawn_without_copies = partial(splitting.drawn, find_originals=lambda pairs: range(len(pairs)))


def _dealt_in_turn(pairs: Sequence[Pair], wanted: Sequence[str], seed: int) -> splitting.HeldOut:
    """It ignores `Pair.group`, and adding pairs moves others."""
    target = splitting.held_out_count(len(pairs))
    groups = splitting.linked_groups([(pair.before, pair.after) for pair in pairs])
    groups.sort(key=lambda group: (splitting.draw(min(pairs[i].id for i in group), seed), group))
    groups.remove(largest := max(groups, key=len))
    held_out: dict[str, list[int]] = {split: [] for split in wanted}
    unused = []
    for group in groups:
        emptiest = min(held_out.values(), key=len)
        if len(emptiest) < target and len(emptiest) + len(group) <= 1.25 * target:
            emptiest.extend(group)
        else:
            unused.append(group)
    return splitting.without_empty_splits(held_out, unused, largest, range(len(pairs)))
