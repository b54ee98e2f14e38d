"""How a model is judged while it trains."""

import logging
import random
from collections.abc import Iterator

import numpy as np

from diffjax.devices import on_all_devices
from diffjax.features.batches import pad_tokens
from diffjax.features.extractor import Extractor
from diffjax.features.pair_batches import Features, feature_batches
from diffjax.metrics.evaluation import cider_of, has_text_metrics
from diffjax.records import Weights
from diffjax.training.loop import Validate
from diffjax.vocabulary import PAD, sentence_of
from diffjax.workflows.data import caption_words
from diffjax.workflows.materials import Materials
from diffjax.workflows.network import Network, split_params
from diffjax.workflows.predictors import Inputs, NetworkPredictor
from diffjax.workflows.proposing import proposals_for

logger = logging.getLogger(__name__)

_CAPTIONS_IN_LOSS = 5


def make_validation(materials: Materials, network: Network) -> Validate:
    """By the CIDEr of decoded captions; by the loss where CIDEr cannot be had."""
    settings, fixtures = materials.settings, materials.fixtures
    vocabulary, pairs = fixtures.vocabulary, materials.dataset.splits["val"]
    if 0 < settings.max_val_pairs < len(pairs):
        pairs = random.Random(0).sample(list(pairs), settings.max_val_pairs)
    images = [(pair.before, pair.after) for pair in pairs]

    given = proposals_for(settings, images)

    def batches(tuned: Weights) -> Iterator[tuple[int, Inputs]]:
        features: Features = materials.features
        if tuned:
            features = Extractor(settings.features, fixtures.backbone | tuned)
        done = 0
        for real, before, after in feature_batches(images, features, settings.features):
            own = {name: array[done : done + real] for name, array in given.items()}
            yield real, Inputs.of(before, after, **own)
            done += real

    def by_cider(params: Weights) -> tuple[float, dict[str, float]]:
        params, tuned = split_params(params)
        predictor = NetworkPredictor(network, params, fixtures, for_validation=True)
        decoded = on_all_devices(
            lambda batch: predictor.tokens(batch[1])[: batch[0]], batches(tuned)
        )
        texts = [sentence_of(vocabulary.decode(row)) for rows in decoded for row in rows.tolist()]
        cider = cider_of(pairs, texts)
        return cider, {"val_cider": cider}

    def by_loss(params: Weights) -> tuple[float, dict[str, float]]:
        params, tuned = split_params(params)
        total, count, remaining = 0.0, 0, iter(pairs)
        for real, inputs in batches(tuned):
            tokens = np.full((len(inputs.before), _CAPTIONS_IN_LOSS, settings.max_length + 2), PAD)
            for row in tokens[:real]:
                texts = next(remaining).captions[:_CAPTIONS_IN_LOSS]
                encoded = [vocabulary.encode(caption_words(text)) for text in texts]
                row[: len(texts)] = pad_tokens(encoded, row.shape[1])
            total += float(network.summed_loss(params, fixtures.normaliser, *inputs, tokens))
            count += int((tokens[..., 1:] != PAD).sum())
        return -total / count, {"val_loss": total / count}

    if not has_text_metrics():
        logger.warning("pycocoevalcap is not installed, so the validation loss picks the model.")
        return by_loss
    if len({pair.captions for pair in pairs}) < 2:
        logger.warning(
            "CIDEr is always 0 when all validation pairs have the same captions, so the "
            "validation loss picks the model."
        )
        return by_loss
    return by_cider
