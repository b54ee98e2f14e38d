"""From settings to a data set that is ready for training or scoring. No JAX here."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from diffjax.datasets.inspection import require_usable
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.pairs import captioned_part
from diffjax.errors import DataError
from diffjax.records import SPLITS, Dataset, images_of
from diffjax.settings import Settings

logger = logging.getLogger(__name__)


def data_path(settings: Settings) -> Path | None:
    return Path(settings.data).expanduser() if settings.data else None


def read_dataset(settings: Settings) -> Dataset:
    path = data_path(settings)
    if path is not None and not path.exists():
        raise DataError(f"{path} does not exist. Point --data at the data's folder or file.")
    dataset = settings.data_config.load(path)
    if not isinstance(dataset, Dataset) or dataset.splits.keys() - set(SPLITS):
        raise DataError(
            f"The `load` of --dataset={settings.dataset} must return a diffjax.Dataset whose "
            f"splits are {', '.join(SPLITS)}."
        )
    return replace(dataset, splits={name: list(dataset.splits.get(name, ())) for name in SPLITS})


def usable_dataset(settings: Settings, splits: Sequence[str] = SPLITS) -> Dataset:
    """Reads the data, and refuses it if one of `splits` is empty or lacks an image."""
    dataset, config = read_dataset(settings), settings.data_config
    if isinstance(config, PairsConfig):
        dataset = captioned_part(dataset, config.split_seed)
    if empty := [split for split in splits if not dataset.splits[split]]:
        raise DataError(
            f"{settings.data or dataset.name} has no pairs for the {' and '.join(empty)} split. "
            "Give at least one pair each for train, val and test."
        )
    require_usable(dataset, splits, settings.features.problems)
    pairs = (pair for split in splits for pair in dataset.splits[split])
    warnings = (*dataset.warnings, *settings.features.warnings(images_of(pairs)))
    for warning in warnings:
        logger.warning("%s", warning)
    return replace(dataset, warnings=warnings)
