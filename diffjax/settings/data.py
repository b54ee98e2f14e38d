"""From settings to a data set that is ready for training or scoring. No JAX here."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from diffjax.datasets.image_columns import unpacked_images
from diffjax.datasets.inspection import require_usable
from diffjax.datasets.maps import ground_warnings
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.errors import DataError
from diffjax.images.masks import mask_warnings
from diffjax.records import SPLITS, Dataset, Pair, images_of
from diffjax.settings import Settings

logger = logging.getLogger(__name__)


def data_path(settings: Settings) -> Path | None:
    return Path(settings.data).expanduser() if settings.data else None


def existing_path(settings: Settings) -> Path | None:
    path = data_path(settings)
    if path is not None and not path.exists():
        raise DataError(f"{path} does not exist. Point --data at the data's folder or file.")
    return path


def read_dataset(settings: Settings) -> Dataset:
    path = existing_path(settings)
    if type(config := settings.data_config) is PairsConfig:  # which alone needs the cache
        return config.split(config.given(path, unpacked_images(settings.cache_dir)))
    dataset = config.load(path)
    if not isinstance(dataset, Dataset) or dataset.splits.keys() - set(SPLITS):
        raise DataError(
            f"The `load` of --dataset={settings.dataset} must return a diffjax.Dataset whose "
            f"splits are {', '.join(SPLITS)}."
        )
    return replace(dataset, splits={name: list(dataset.splits.get(name, ())) for name in SPLITS})


def scored_dataset(settings: Settings) -> Dataset:
    """The pairs that a run uses."""
    dataset, config = read_dataset(settings), settings.data_config
    return config.usable(dataset) if isinstance(config, PairsConfig) else dataset


def usable_dataset(settings: Settings, splits: Sequence[str] = SPLITS) -> Dataset:
    """Reads the data, and refuses it if one of `splits` is empty or lacks an image."""
    return checked_dataset(scored_dataset(settings), settings, splits)


def file_warnings(pairs: Sequence[Pair], settings: Settings) -> list[str]:
    """Of images and masks that can be read, but perhaps not as they were meant."""
    masks = mask_warnings(pair.mask for pair in pairs if pair.mask)
    return [*settings.features.warnings(images_of(pairs)), *ground_warnings(pairs), *masks]


def checked_dataset(dataset: Dataset, settings: Settings, splits: Sequence[str]) -> Dataset:
    if empty := [split for split in splits if not dataset.splits[split]]:
        raise DataError(
            f"{settings.data or dataset.name} has no pairs for the {' and '.join(empty)} split. "
            "Give at least one pair each for train, val and test."
        )
    require_usable(dataset, splits, settings.features.problems)
    pairs = [pair for split in splits for pair in dataset.splits[split]]
    warnings = (*dataset.warnings, *file_warnings(pairs, settings))
    for warning in warnings:
        logger.warning("%s", warning)
    return replace(dataset, warnings=warnings)
