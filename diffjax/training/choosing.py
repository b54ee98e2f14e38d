"""What chooses a change's caption under --decode=forecast or retrieval, if that beats consensus."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diffjax.devices import on_all_devices
from diffjax.features.batches import pad_tokens
from diffjax.features.encoder import Batch
from diffjax.inference.decoding.forecast import Forecast
from diffjax.inference.decoding.retrieval import fit_retrieval
from diffjax.inference.generation import NetworkPredictor
from diffjax.inference.trained import TrainedModel
from diffjax.metrics.changes import is_unchanged
from diffjax.metrics.evaluation import cider_of
from diffjax.records import Pair, Weights
from diffjax.runs import names
from diffjax.text.ngrams import Words
from diffjax.training.training_set import TrainingSet
from diffjax.vocabulary import UNKNOWN, Vocabulary, caption_words, sentence_of

logger = logging.getLogger(__name__)

_MOST_PAIRS = {"train": 2000, "val": 64}
_MOST_REFERENCES = 5
_MARGIN = 0.9  # so few validation pairs show only a clear loss


def useful_chooser(training: TrainingSet, model: TrainedModel) -> Weights:
    """Empty if the changed validation pairs have a clearly higher CIDEr by consensus."""
    predictor, vocabulary, decoding = model.predictor, model.vocabulary, model.settings.decoding
    train, val = (_changed(training, split) for split in _MOST_PAIRS)
    is_possible = decoding in names.CHOOSERS and train and val
    if not (
        is_possible
        and isinstance(predictor, NetworkPredictor)
        and isinstance(vocabulary, Vocabulary)
    ):
        return {}
    features = training.store.features(train + val, model.backbone)

    def summaries(batch: Batch) -> list[np.ndarray]:
        inputs = model.told(batch, [replace(x, changed=True) for x in model.detect(batch)])
        summary = predictor.summary(inputs)
        return [part[: batch.size] for part in (*summary, inputs.layout)] if summary else []

    found = on_all_devices(summaries, training.batches(train, features))
    if not (parts := list(map(np.concatenate, zip(*found, strict=True)))):
        return {}  # The model gives no summary.
    captions = [[tuple(caption_words(x)) for x in p.captions[:_MOST_REFERENCES]] for p in train]
    if decoding == "forecast":
        weights = Forecast.fit(model.artifacts.phrase_counts, parts, captions).weights
    elif not (weights := _retrieval(model, vocabulary, parts[:-1], captions)):
        return {}
    chooser = predictor.with_chooser(weights)

    def written(batch: Batch) -> list[list[str]]:
        inputs = model.told(batch, [replace(x, changed=True) for x in model.detect(batch)])
        tokens = [x.predict(inputs, batch.size, False).tokens for x in (chooser, predictor)]
        return [
            [sentence_of(vocabulary.decode(x[i].tolist())) for x in tokens]
            for i in range(batch.size)
        ]

    both = [row for rows in map(written, training.batches(val, features)) for row in rows]
    chosen, agreed = (cider_of(val, texts) for texts in zip(*both, strict=True))
    is_useful = chosen >= _MARGIN * agreed
    logger.info(
        "On changed validation pairs, %s has a CIDEr of %.2f, and consensus %.2f; using the %s.",
        *(decoding, chosen, agreed, "former" if is_useful else "latter"),
    )
    return weights if is_useful else {}


def _retrieval(
    model: TrainedModel,
    vocabulary: Vocabulary,
    parts: list[np.ndarray],
    captions: Sequence[Sequence[Words]],
) -> Weights:
    phrase_counts, length = model.artifacts.phrase_counts, model.settings.max_length
    sentences = [
        words
        for words in dict.fromkeys(words for own in captions for words in own)
        if 0 < len(words) < length
        and UNKNOWN not in vocabulary.encode(words)
        and not phrase_counts.reader.denies_change(" ".join(words))
    ]
    if not sentences:
        return {}
    kept, weights = fit_retrieval(parts, captions, sentences, phrase_counts)
    return weights | {
        "tokens": pad_tokens([vocabulary.encode(words)[1:] for words in kept], length)
    }


def _changed(training: TrainingSet, split: str) -> list[Pair]:
    pairs, grammar = training.dataset.splits[split], training.dataset.grammar
    changed = [pair for pair in pairs if any(pair.captions) and not is_unchanged(pair, grammar)]
    return random.Random(0).sample(changed, min(len(changed), _MOST_PAIRS[split]))
