"""How a model is judged while it trains."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np

from diffjax.features.batches import pad_tokens
from diffjax.features.encoder import Features, Inputs
from diffjax.features.extractor import Extractor
from diffjax.inference.network import Fixed, Network
from diffjax.inference.trained import TrainedModel
from diffjax.metrics.evaluation import cider_of
from diffjax.pipeline import Pipeline
from diffjax.records import Pair, Weights
from diffjax.runs.artifacts import split_params
from diffjax.training import parallel
from diffjax.training.detector import DetectorFitting
from diffjax.training.loop import Validate
from diffjax.training.objectives import summed_cross_entropy
from diffjax.training.training_set import TrainingSet
from diffjax.vocabulary import PAD, sentence_of

logger = logging.getLogger(__name__)

_CAPTIONS_IN_LOSS = 5


def make_validation(training: TrainingSet, network: Network, fitting: DetectorFitting) -> Validate:
    """By the CIDEr of the decoder's captions; by the loss where that is always 0."""
    settings, artifacts = training.settings, training.artifacts
    vocabulary, pairs = artifacts.vocabulary, training.dataset.splits["val"]
    if 0 < settings.max_val_pairs < len(pairs):
        pairs = random.Random(0).sample(list(pairs), settings.max_val_pairs)

    def features(tuned: Weights) -> Features:
        return (
            Extractor(settings.features, artifacts.backbone | tuned) if tuned else training.features
        )

    def by_cider(checkpoint: Weights) -> tuple[float, dict[str, float]]:
        params, tuned = split_params(checkpoint)
        # The verdict cannot follow fine-tuning, which changes the features at every step.
        needs_verdict = settings.model_config.obeys_verdict or network.decides_change
        detector = fitting.beside(network, params) if needs_verdict and not tuned else None
        model = TrainedModel.of(settings, artifacts, network, checkpoint, detector, {})
        encoder = training.store.encoder(pairs, features(tuned))
        pipeline = Pipeline(replace(model, encoder=encoder, confidence=False))

        def sentences(share: Sequence[Pair]) -> list[str]:
            return [sentence_of(x.words) for x in pipeline(training.store.image_pairs(share))]

        cider = cider_of(pairs, parallel.shared_among_hosts(sentences, pairs))
        return cider, {"val_cider": cider}

    @jax.jit
    def summed_loss(fixed: Fixed, inputs: Inputs, tokens: jax.Array) -> jax.Array:
        model, encoding = network.encode(fixed, inputs)
        logits = model.score(encoding, tokens[..., :-1]).logits
        return summed_cross_entropy(logits, tokens[..., 1:], 0.0)

    def by_loss(params: Weights) -> tuple[float, dict[str, float]]:
        params, tuned = split_params(params)
        total, count, remaining = 0.0, 0, iter(pairs)
        for inputs, places in training.batches(pairs, features(tuned)):
            tokens = np.full((len(inputs.before), _CAPTIONS_IN_LOSS, settings.max_length + 2), PAD)
            for row in tokens[: len(places)]:
                texts = next(remaining).captions[:_CAPTIONS_IN_LOSS]
                encoded = list(map(vocabulary.tokens_of, texts))
                row[: len(texts)] = pad_tokens(encoded, row.shape[1])
            total += float(summed_loss(network.fixed(params, artifacts.normaliser), inputs, tokens))
            count += int((tokens[..., 1:] != PAD).sum())
        return -total / count, {"val_loss": total / count}

    if len({pair.captions for pair in pairs}) < 2:
        logger.warning(
            "CIDEr is always 0 when all validation pairs have the same captions, so the "
            "validation loss picks the model."
        )
        return by_loss
    return by_cider
