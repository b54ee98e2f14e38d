"""What is counted in the training split before the first step."""

import logging
from collections import Counter
from dataclasses import replace

from diffjax.datasets.own_pairs import PairsConfig
from diffjax.errors import DataError
from diffjax.features.store import FeatureStore
from diffjax.files.problems import some
from diffjax.metrics.changes import change_reader
from diffjax.models.config import PretrainedConfig
from diffjax.models.vlm.config import cpu_minutes
from diffjax.records import Dataset, Pair, images_of
from diffjax.settings import Settings
from diffjax.text.interface import Tokenizer
from diffjax.text.phrase_counts import PhraseCounts
from diffjax.text.spelling import Spelling
from diffjax.vocabulary import Vocabulary, caption_words, words_of

logger = logging.getLogger(__name__)


def training_warnings(
    dataset: Dataset, settings: Settings, store: FeatureStore, tokenizer: Tokenizer
) -> list[str]:
    """What would make a run worse than it could be, or its scores better than they are."""
    used = {split: set(map(store.key, images_of(own))) for split, own in dataset.splits.items()}
    warnings = [
        f"{count:,} images of {split} are also in train, so its scores may be too high."
        for split in ("val", "test")
        if (count := len(used[split] & used["train"]))
    ]
    if twice := [p.id for p in dataset.pairs if store.key(p.before) == store.key(p.after)]:
        warnings.append(f"{len(twice):,} pairs are one image twice: {some(twice, 3)}.")
    texts = [text for pair in dataset.splits["train"] for text in pair.captions]
    unit = "words" if isinstance(tokenizer, Vocabulary) else "tokens"
    if cut := sum(len(tokenizer.tokens_of(text)) - 2 > settings.max_length for text in texts):
        warnings.append(
            f"{cut:,} of {len(texts):,} training captions are cut at "
            f"--max_length={settings.max_length} {unit}."
        )
    for warning in warnings:
        logger.warning("%s", warning)
    return warnings


def suggest_language_model(dataset: Dataset, settings: Settings) -> None:
    """A model that learns its words from the captions cannot learn one that it sees only once."""
    pairs = dataset.splits["train"]
    captions = [caption_words(text) for pair in pairs for text in pair.captions]
    counts = Counter(word for words in captions for word in words)
    rare = sum(any(counts[word] == 1 for word in words) for words in captions)
    is_free = (
        isinstance(settings.data_config, PairsConfig) and settings.backbone_config.reads_pictures
    )
    if (
        2 * rare > len(captions)
        and is_free
        and not isinstance(settings.model_config, PretrainedConfig)
    ):
        logger.warning(
            "%.0f%% of the training captions hold a word that occurs only once, which --model=%s "
            "cannot learn. --model=vlm will suit them better: it reads text and names things that "
            "it was not trained on. It downloads 0.5 GB, and would take about %d minutes and "
            "6 GB of memory on 2 CPU cores.",
            *(100 * rare / len(captions), settings.model),
            cpu_minutes(len(pairs), len(dataset.pairs) - len(pairs)),
        )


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


def tokenizer_for(dataset: Dataset, settings: Settings) -> Tokenizer:
    """Words are counted on the real captions: copies would lift misspellings over the threshold."""
    if isinstance(settings.model_config, PretrainedConfig):
        return settings.model_config.tokenizer()
    texts = [text for pair in dataset.splits["train"] for text in pair.captions]
    texts += list(settings.data_config.added_words()) * settings.min_word_count
    words = list(map(caption_words, texts))
    counted = Vocabulary.count(words, settings.min_word_count, settings.max_vocabulary)
    spelling = Spelling.count(zip(texts, words, strict=True), set(counted.words))
    return Vocabulary(counted.words, spelling)


def count_phrases(dataset: Dataset) -> PhraseCounts:
    pairs = dataset.splits["train"]
    unchanged = change_reader(pairs, dataset.grammar).unchanged_sentences()
    captions = [list(map(caption_words, pair.captions)) for pair in pairs]
    return PhraseCounts.count(captions, (" ".join(words_of(tokens)) for tokens in unchanged))
