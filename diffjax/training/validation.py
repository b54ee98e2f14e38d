"""How a model is judged while it trains."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np

from diffjax.features.batches import pad_tokens
from diffjax.features.extractor import Extractor
from diffjax.features.pair_batches import Features, Inputs, feature_batches
from diffjax.features.scenes import views_of
from diffjax.inference.captioner import Captioner
from diffjax.inference.generation import FIRST_SAMPLES, NetworkPredictor
from diffjax.inference.network import Fixed, Network
from diffjax.metrics.evaluation import cider_of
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
    """By the CIDEr of the captions that would be shipped; by the loss where that is always 0."""
    settings, artifacts = training.settings, training.artifacts
    vocabulary, pairs = artifacts.vocabulary, training.dataset.splits["val"]
    if 0 < settings.max_val_pairs < len(pairs):
        pairs = random.Random(0).sample(list(pairs), settings.max_val_pairs)
    # Sooner; and one sample a pair would make the choice of the best model a matter of luck.
    decode = "greedy" if settings.decode == "sample" else settings.decode
    quick = replace(settings, decode=decode, samples=min(settings.samples, FIRST_SAMPLES))

    def features(tuned: Weights) -> Features:
        return (
            Extractor(settings.features, artifacts.backbone | tuned) if tuned else training.features
        )

    def by_cider(params: Weights) -> tuple[float, dict[str, float]]:
        params, tuned = split_params(params)
        # Fine-tuning changes the features at every step, and the detector cannot follow.
        detector = None if tuned else fitting.beside(network, params)
        predictor = NetworkPredictor(network, params, artifacts, quick)
        captioner = Captioner(quick, artifacts, predictor, tuned, detector)

        def sentences(share: Sequence[Pair]) -> list[str]:
            scenes = training.store.scenes(share)
            captions = captioner.caption_scenes(scenes, features(tuned), confidence=False)
            return [sentence_of(caption.words) for caption in captions]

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
        views = views_of(training.store.scenes(pairs))
        for real, inputs in feature_batches(views, features(tuned), settings.features):
            tokens = np.full((len(inputs.before), _CAPTIONS_IN_LOSS, settings.max_length + 2), PAD)
            for row in tokens[:real]:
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
