"""For --decode=retrieval: a choice among the training captions, if that beats the decoder."""

import logging
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from diffjax.devices import on_all_devices
from diffjax.features.batches import pad_tokens
from diffjax.features.encoder import Batch, Inputs
from diffjax.inference.decoding.retrieval import fit_retrieval, forecast
from diffjax.inference.generation import CERTAIN, NetworkPredictor
from diffjax.inference.network import Network
from diffjax.metrics.changes import is_unchanged
from diffjax.metrics.evaluation import cider_of
from diffjax.records import Pair, Weights
from diffjax.runs.artifacts import split_params
from diffjax.training.training_set import TrainingSet
from diffjax.vocabulary import UNKNOWN, Vocabulary, caption_words, sentence_of

logger = logging.getLogger(__name__)

_MOST_PAIRS = {"train": 2000, "val": 200}
_MOST_REFERENCES = 5


def useful_retrieval(
    training: TrainingSet, network: Network | None, checkpoint: Weights
) -> Weights:
    """Empty unless it gives the changed validation pairs a higher CIDEr than consensus does."""
    settings, artifacts = training.settings, training.artifacts
    if network is None or settings.decoding != "retrieval":
        return {}
    params, tuned = split_params(checkpoint)
    train, val = (_changed(training, split) for split in _MOST_PAIRS)
    if not isinstance(vocabulary := artifacts.vocabulary, Vocabulary):
        return {}
    captions = [[tuple(caption_words(x)) for x in p.captions[:_MOST_REFERENCES]] for p in train]
    sentences = [
        words
        for words in dict.fromkeys(words for own in captions for words in own)
        if 0 < len(words) < settings.max_length
        and UNKNOWN not in vocabulary.encode(words)
        and not artifacts.phrase_counts.reader.denies_change(" ".join(words))
    ]
    if not (sentences and val):
        return {}
    predictor = NetworkPredictor(network, params, artifacts, settings)
    features = training.store.features(train + val, artifacts.backbone | tuned)

    def each(pairs: Sequence[Pair], work: Callable[[Inputs, int], Any]) -> list[np.ndarray]:
        """The arrays that `work` gives, joined over the pairs."""

        def of_batch(batch: Batch) -> list[np.ndarray]:
            bias = np.full(len(batch.inputs.before), CERTAIN, np.float32)
            arrays = work(batch.inputs._replace(change_bias=bias), batch.size)
            return [array[: batch.size] for array in arrays or ()]

        batches = training.batches(pairs, features)
        return list(map(np.concatenate, zip(*on_all_devices(of_batch, batches), strict=True)))

    of_train, of_val = (each(x, lambda inputs, _: predictor.summary(inputs)) for x in (train, val))
    if not of_train:  # The model gives no summary.
        return {}
    kept, weights = fit_retrieval(of_train, captions, sentences, artifacts.phrase_counts)
    chosen = [kept[forecast(weights, parts).argmax()] for parts in zip(*of_val, strict=True)]
    (tokens,) = each(val, lambda inputs, count: predictor.predict(inputs, count, False)[:1])
    written = map(vocabulary.decode, tokens.tolist())
    known, own = (cider_of(val, list(map(sentence_of, x))) for x in (chosen, written))
    logger.info(
        "On changed validation pairs, the decoder has a CIDEr of %.2f, and a choice among the "
        "training captions %.2f; using the %s.",
        *(own, known, "latter" if known > own else "former"),
    )
    encoded = pad_tokens([vocabulary.encode(words)[1:] for words in kept], settings.max_length)
    return weights | {"tokens": encoded} if known > own else {}


def _changed(training: TrainingSet, split: str) -> list[Pair]:
    pairs, grammar = training.dataset.splits[split], training.dataset.grammar
    changed = [pair for pair in pairs if any(pair.captions) and not is_unchanged(pair, grammar)]
    return random.Random(0).sample(changed, min(len(changed), _MOST_PAIRS[split]))
