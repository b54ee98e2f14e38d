"""Fitting a run's finder, and keeping it in the run."""

import random
from collections.abc import Sequence

import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.features.cache import FeatureCache
from diffjax.features.extractor import Extractor
from diffjax.finding.finder import Finder, Labelled
from diffjax.locations import cache_root
from diffjax.metrics.changes import is_unchanged
from diffjax.records import Pair, Weights
from diffjax.runs import RunFolder
from diffjax.workflows.data import images_of
from diffjax.workflows.materials import Materials
from diffjax.workflows.predictors import Inputs, Predictor
from diffjax.workflows.restoring import Fixtures

FINDER = "finder"
_MOST_PAIRS = 8000


def _mark(tuned: Weights) -> np.ndarray:
    """Of the features that a finder was fitted on, which further fine-tuning changes."""
    return np.frombuffer(bytes.fromhex(weights_digest(tuned)), np.uint8)


def fit_finder(run: RunFolder, materials: Materials, predictor: Predictor, tuned: Weights) -> None:
    settings, dataset, fixtures = materials.settings, materials.dataset, materials.fixtures
    backbone = fixtures.backbone | tuned
    cache = FeatureCache(
        cache_root(settings.cache_dir), settings.features, weights_digest(backbone)
    )
    extractor = Extractor(settings.features, backbone)

    def labelled(split: Sequence[Pair]) -> Labelled:
        known = [pair for pair in split if pair.change or any(pair.captions)] or list(split)
        pairs = known if len(known) <= _MOST_PAIRS else random.Random(0).sample(known, _MOST_PAIRS)
        return Labelled(
            [(pair.before, pair.after) for pair in pairs],
            np.array([not is_unchanged(pair, dataset.grammar) for pair in pairs]),
            cache.features(images_of(pairs), extractor),
        )

    train, val = (labelled(dataset.splits[split]) for split in ("train", "val"))
    groups = settings.backbone_config.channel_groups()
    finder = Finder.fit(train, val, fixtures.normaliser, settings.seed, groups)
    if "calibration" in finder.weights:
        logits = [predictor.change_logits(Inputs.of(*grids)) for grids in val.batches()]
        if logits[0] is not None:
            finder = finder.beside(np.concatenate(logits), val)
    run.write_arrays(FINDER, finder.weights | {"tuned": _mark(tuned)})


def read_finder(run: RunFolder, fixtures: Fixtures, tuned: Weights) -> Finder | None:
    """None before training has ended, and for the first runs, which have no finder."""
    if not run.has(f"{FINDER}.safetensors"):
        return None
    weights = run.read_arrays(FINDER)
    if np.shape(weights.get("centre", 0)) != (2 * len(fixtures.normaliser["mean"]),):
        raise run.damaged(f"{FINDER}.safetensors")
    is_current = np.array_equal(weights.pop("tuned", ()), _mark(tuned))
    return Finder(weights, fixtures.normaliser) if is_current else None
