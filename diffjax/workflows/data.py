"""From settings to a data set that is ready for training or scoring. No JAX here."""

import dataclasses
import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from diffjax.datasets.blocks import read_blocks
from diffjax.datasets.catalog import DataOptions, load_dataset
from diffjax.datasets.inspection import require_usable
from diffjax.errors import DataError
from diffjax.images import image_key
from diffjax.metrics.tokenizer import scoring_tokens
from diffjax.records import SPLITS, Dataset, ImageRef, Pair
from diffjax.settings import Settings
from diffjax.vocabulary import words_of
from diffjax.worlds.blocks.names import LOGOS, block_name
from diffjax.worlds.blocks.relabelling import shuffled_copies

logger = logging.getLogger(__name__)


def data_path(settings: Settings) -> Path | None:
    return Path(settings.data).expanduser() if settings.data else None


def data_options(settings: Settings) -> DataOptions:
    names = [field.name for field in dataclasses.fields(DataOptions)]
    return DataOptions(**{name: getattr(settings, name) for name in names})


def read_dataset(settings: Settings) -> Dataset:
    path = data_path(settings)
    if path is not None and not path.exists():
        raise DataError(f"{path} does not exist. Point --data at the data's folder or file.")
    return load_dataset(settings.dataset, path, data_options(settings))


def usable_dataset(settings: Settings, splits: Sequence[str] = SPLITS) -> Dataset:
    """Reads the data, and refuses it if one of `splits` is empty or lacks an image."""
    dataset = read_dataset(settings)
    for warning in dataset.warnings:
        logger.warning("%s", warning)
    if empty := [split for split in splits if not dataset.splits[split]]:
        raise DataError(
            f"{settings.data} has no pairs for the {' and '.join(empty)} split. "
            "Give at least one pair each for train, val and test."
        )
    require_usable(dataset, splits)
    return dataset


def drawn_blocks(settings: Settings) -> Dataset:
    """BLOCKS on boards that we draw, even where the official images are present."""
    options = (settings.decoration, settings.view, settings.world_size)
    return read_blocks(data_path(settings), *options, drawn=True)


def caption_words(text: str) -> list[str]:
    return words_of(scoring_tokens(text))


def training_pairs(dataset: Dataset, settings: Settings) -> list[Pair]:
    """The training split without its empty captions, followed by any augmented copies."""
    pairs = dataset.splits["train"]
    if wordless := sum(not any(map(caption_words, pair.captions)) for pair in pairs):
        logger.warning("Skipping %d training pairs that have only empty captions.", wordless)
    if wordless == len(pairs):
        raise DataError(f"No training caption in {settings.data} holds a word.")
    if settings.augment:
        originals = drawn_blocks(settings).splits["train"]
        pairs = pairs + shuffled_copies(originals, settings.augment, settings.mirror)
    worded = (replace(p, captions=tuple(filter(caption_words, p.captions))) for p in pairs)
    return [pair for pair in worded if pair.captions]


def images_of(pairs: Iterable[Pair]) -> Iterator[ImageRef]:
    return (image for pair in pairs for image in (pair.before, pair.after))


def fingerprint(pairs: Iterable[Pair]) -> str:
    """Changes with the pixels and the captions, and not with where the files lie."""
    digest = hashlib.sha256()
    for pair in pairs:
        content = [image_key(pair.before), image_key(pair.after), pair.captions]
        digest.update(json.dumps(content).encode())
    return digest.hexdigest()


def augmented_names(settings: Settings) -> list[list[str]]:
    """Captions that put every name that augmentation may write into the vocabulary."""
    if not settings.augment:
        return []
    names = [caption_words(block_name(i, settings.decoration)) for i in range(len(LOGOS))]
    return names * settings.min_word_count
