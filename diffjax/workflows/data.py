"""From settings to a data set that is ready for training or scoring. No JAX here."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from diffjax.datasets.inspection import require_usable
from diffjax.decoding.phrasing import Phrasing
from diffjax.errors import DataError
from diffjax.files.problems import some
from diffjax.images import image_key
from diffjax.metrics.evaluation import change_reader
from diffjax.metrics.tokenizer import scoring_tokens
from diffjax.records import SPLITS, Dataset, ImageRef, Pair
from diffjax.settings import Settings
from diffjax.spelling import Spelling
from diffjax.vocabulary import Vocabulary, words_of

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
    dataset = read_dataset(settings)
    if empty := [split for split in splits if not dataset.splits[split]]:
        raise DataError(
            f"{settings.data or dataset.name} has no pairs for the {' and '.join(empty)} split. "
            "Give at least one pair each for train, val and test."
        )
    require_usable(dataset, splits, settings.features.problems)
    pairs = (pair for split in splits for pair in dataset.splits[split])
    warnings = (*dataset.warnings, *settings.features.warnings(list(images_of(pairs))))
    for warning in warnings:
        logger.warning("%s", warning)
    return replace(dataset, warnings=warnings)


def training_warnings(dataset: Dataset, settings: Settings) -> list[str]:
    """What would make a run worse than it could be, or its scores better than they are."""
    pairs = [pair for split in dataset.splits.values() for pair in split]
    keys = {image: image_key(image) for image in dict.fromkeys(images_of(pairs))}
    used = {split: {keys[i] for i in images_of(own)} for split, own in dataset.splits.items()}
    warnings = [
        f"{count:,} images of {split} are also in train, so its scores may be too high."
        for split in ("val", "test")
        if (count := len(used[split] & used["train"]))
    ]
    if twice := [pair.id for pair in pairs if keys[pair.before] == keys[pair.after]]:
        warnings.append(f"{len(twice):,} pairs are one image twice: {some(twice, 3)}.")
    texts = [text for pair in dataset.splits["train"] for text in pair.captions]
    if cut := sum(len(caption_words(text)) > settings.max_length for text in texts):
        warnings.append(
            f"{cut:,} of {len(texts):,} training captions are cut at "
            f"--max_length={settings.max_length} words."
        )
    for warning in warnings:
        logger.warning("%s", warning)
    return warnings


def caption_words(text: str) -> list[str]:
    return words_of(scoring_tokens(text))


def training_pairs(dataset: Dataset, settings: Settings) -> list[Pair]:
    """What the data set trains on, without its empty captions."""
    pairs = dataset.splits["train"]
    if wordless := sum(not any(map(caption_words, pair.captions)) for pair in pairs):
        logger.warning("Skipping %d training pairs that have only empty captions.", wordless)
    if wordless == len(pairs):
        raise DataError(f"No training caption in {settings.data} holds a word.")
    worded = (
        replace(pair, captions=tuple(filter(caption_words, pair.captions)))
        for pair in settings.data_config.training_pairs(dataset)
    )
    return [pair for pair in worded if pair.captions]


def count_vocabulary(dataset: Dataset, settings: Settings) -> Vocabulary:
    """On the real captions: copies would lift every misspelling over the threshold."""
    texts = [text for pair in dataset.splits["train"] for text in pair.captions]
    texts += list(settings.data_config.added_words()) * settings.min_word_count
    words = list(map(caption_words, texts))
    counted = Vocabulary.count(words, settings.min_word_count, settings.max_vocabulary)
    spelling = Spelling.count(zip(texts, words, strict=True), set(counted.words))
    return Vocabulary(counted.words, spelling)


def count_phrasing(dataset: Dataset) -> Phrasing:
    pairs = dataset.splits["train"]
    unchanged = change_reader(pairs, dataset.grammar).unchanged_sentences()
    captions = [list(map(caption_words, pair.captions)) for pair in pairs]
    return Phrasing.count(captions, (" ".join(words_of(tokens)) for tokens in unchanged))


def images_of(pairs: Iterable[Pair]) -> Iterator[ImageRef]:
    return (image for pair in pairs for image in (pair.before, pair.after))


def fingerprint(pairs: Iterable[Pair]) -> str:
    """Changes with the pixels and the captions, and not with where the files lie."""
    digest = hashlib.sha256()
    for pair in pairs:
        content = [image_key(pair.before), image_key(pair.after), pair.captions]
        digest.update(json.dumps(content).encode())
    return digest.hexdigest()
