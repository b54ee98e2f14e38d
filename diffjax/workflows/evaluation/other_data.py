"""Which pairs of a table are scored, where it may be the run's own or another."""

import contextlib
from dataclasses import replace

from diffjax.datasets import references
from diffjax.datasets.splitting import with_groups
from diffjax.errors import DataError, DiffjaxError
from diffjax.features.store import FeatureStore
from diffjax.records import SPLITS, Dataset, Pair
from diffjax.runs import RunFolder
from diffjax.settings import Settings
from diffjax.settings.data import read_dataset
from diffjax.training.labels import data_for_model


def is_trained_on(
    dataset: Dataset, settings: Settings, split: str, run: RunFolder, store: FeatureStore
) -> bool:
    """Whether one of its splits has the very content that the run recorded."""
    for name in dict.fromkeys([split, *SPLITS]):
        with contextlib.suppress(DataError):  # Only the images of `split` have to be there.
            pairs = data_for_model(dataset, settings).splits[name]
            if store.fingerprint(pairs) == recorded_fingerprint(run, name):
                return True
    return False


def recorded_fingerprint(run: RunFolder, split: str) -> str:
    return run.recorded("data", "split_fingerprints", split)


def as_foreign(given: Dataset, split: str) -> Dataset:
    """Nothing is held out of another table: without splits, all of it is scored."""
    if "" not in given.splits and not given.splits.get(split):
        raise DataError(
            f"The data has no pairs for the {split} split, only for {' and '.join(given.splits)}. "
            "Choose one with --split, or take the splits out to score every pair."
        )
    pairs = with_groups(list(given.splits.get(split) or given.splits[""]))
    scored = replace(given, splits={split: pairs})
    references.require_references(scored, [split])
    scored = references.without_suggested_references(scored, [split])
    scored = references.captioned_part(scored, seed=None)
    return replace(scored, splits={name: scored.splits.get(name, []) for name in SPLITS})


def overlap_warnings(pairs: list[Pair], trained: Settings, store: FeatureStore) -> list[str]:
    """A table that has grown from the run's own still holds the pairs that it learned from."""
    try:
        learned = read_dataset(trained).splits["train"]
        seen = {(store.key(pair.before), store.key(pair.after)) for pair in learned}
    except DiffjaxError:
        return [
            f"The run's own data, {trained.data}, cannot be read, so it was not checked whether "
            "the run was trained on some of these pairs."
        ]
    count = sum((store.key(pair.before), store.key(pair.after)) in seen for pair in pairs)
    warning = (
        f"The run was trained on {count:,} of these {len(pairs):,} pairs, so the scores are too "
        "high. Leave those out, or mark the others as test in a split column."
    )
    return [warning] if count else []


def constants_of(run: RunFolder, is_own_data: bool) -> dict[str, str | None]:
    """The run's baseline captions. Other data has no say in them, even where it lacks one."""
    summaries = run.results().values()
    found = {
        key: summary[key].get("caption")
        for summary in summaries
        for key in ("constant", "constant_changed")
        if isinstance(summary.get(key), dict)
    }
    only = found.get("constant")
    return found if is_own_data else {"constant": only, "constant_changed": only} | found
