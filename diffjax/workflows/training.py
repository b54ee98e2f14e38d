"""Training a run, from the settings to the report."""

import contextlib
import itertools
import logging
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from diffjax import atomic
from diffjax.backbones.architectures import ARCHITECTURES
from diffjax.backbones.weights import load_resnet_weights, weights_digest
from diffjax.errors import SettingsError
from diffjax.features.batches import BatchPlan, pad_tokens
from diffjax.features.cache import FeatureCache
from diffjax.features.extractor import Extractor
from diffjax.features.normaliser import fit_normaliser, normalise
from diffjax.layers.template import Weights
from diffjax.models.nearest import describe
from diffjax.records import SPLITS, Dataset
from diffjax.settings import Settings
from diffjax.training import parallel
from diffjax.training.log import summary_writer_class
from diffjax.training.loop import LoopConfig, Trainer
from diffjax.vocabulary import Vocabulary
from diffjax.workflows import data
from diffjax.workflows.caches import cache_root, keep_compiled_programs
from diffjax.workflows.captioning import feature_batches, load
from diffjax.workflows.evaluation import Evaluator
from diffjax.workflows.network import Network
from diffjax.workflows.presets import resolve
from diffjax.workflows.reporting import report
from diffjax.workflows.run_folder import RunFolder, make_config
from diffjax.workflows.stages import Materials, make_stages
from diffjax.workflows.validation import make_validation

logger = logging.getLogger(__name__)

_IMAGES_FOR_STATISTICS = 512


def train(workdir: Path | str, **chosen: Any) -> dict[str, Any]:
    """Trains or resumes a run, and returns what results.json holds.

    The keywords are the flags of `diffjax train`. On all hosts but the first, the result is empty.
    """
    started = time.monotonic()
    chosen = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in chosen.items()
        if value is not None
    }
    run = RunFolder(workdir)
    settings = resolve(chosen)
    _check_machine(settings)
    dataset = data.usable_dataset(settings)
    settings = resolve(chosen, dataset)
    if path := data.data_path(settings):
        settings = replace(settings, data=str(path.absolute()))
    _check_batches(settings)
    run.require_fit(settings)
    _announce(dataset)
    backbone = _backbone(run, settings)
    config = _config(settings, dataset, backbone)

    with run.locked() if parallel.is_first_host() else contextlib.nullcontext():
        run.require_fit(settings)  # again: another run may have begun and ended meanwhile
        if run.exists:
            run.require_same_inputs(config)
        materials = _prepare(run, settings, dataset, backbone, config)
        if settings.model == "nearest":
            facts = _index_neighbours(run, materials)
        else:
            facts = _fit(run, materials, dataset)
        if not parallel.is_first_host():
            return {}
        return _finish(run, settings, dataset, facts, started)


def _check_machine(settings: Settings) -> None:
    keep_compiled_programs(cache_root(settings.cache_dir))
    if settings.tensorboard:
        summary_writer_class()


def _check_batches(settings: Settings) -> None:
    if settings.model == "nearest":
        return
    parallel.check_batch_size(settings.batch_size, settings.accumulate)
    if settings.accumulate > 1:
        template = Network(settings, vocabulary_size=1).template
        if template.build(template.shapes).couples_pairs:
            raise SettingsError(
                f"--accumulate={settings.accumulate} would change the losses of {settings.model}, "
                "which compare the pairs of a batch. Lower --batch_size or use more devices."
            )


def _announce(dataset: Dataset) -> None:
    counts = " / ".join(f"{len(dataset.splits[split]):,}" for split in SPLITS)
    logger.info("%s: %s pairs (train / val / test). %s", dataset.name, counts, dataset.provenance)


def _backbone(run: RunFolder, settings: Settings) -> Weights:
    """A resumed run uses its own copy, and so needs no network."""
    if run.exists and settings.weights == run.settings().weights:
        return run.read_arrays("backbone")
    return load_resnet_weights(settings.backbone, settings.stage, settings.weights)


def _config(settings: Settings, dataset: Dataset, backbone: Weights) -> dict[str, Any]:
    fingerprints = {split: data.fingerprint(pairs) for split, pairs in dataset.splits.items()}
    description = {
        "name": dataset.name,
        "provenance": dataset.provenance,
        "fingerprint": fingerprints["train"][:32] + fingerprints["val"][:32],
        "split_fingerprints": fingerprints,
        "pairs": {split: len(pairs) for split, pairs in dataset.splits.items()},
    }
    source = settings.weights or ARCHITECTURES[settings.backbone].hub_name
    return make_config(settings, description, source, weights_digest(backbone))


def _prepare(
    run: RunFolder, settings: Settings, dataset: Dataset, backbone: Weights, config: dict[str, Any]
) -> Materials:
    """Fills the feature cache, and writes all that a captioner needs besides the checkpoint."""
    pairs, spec = data.training_pairs(dataset, settings), settings.features
    cache = FeatureCache(cache_root(settings.cache_dir), spec, config["backbone"]["weights_sha256"])
    images = data.images_of(pairs + dataset.splits["val"] + dataset.splits["test"])
    features = cache.features(images, Extractor(spec, backbone))
    is_new = not run.exists
    if is_new:
        # Counted on the real captions: copies would lift every misspelling over the threshold.
        texts = (text for pair in dataset.splits["train"] for text in pair.captions)
        words = itertools.chain(map(data.caption_words, texts), data.augmented_names(settings))
        vocabulary = Vocabulary.count(words, settings.min_word_count, settings.max_vocabulary)
        sample = pairs[:: max(1, 2 * len(pairs) // _IMAGES_FOR_STATISTICS)]
        grids = (features([pair.before, pair.after]) for pair in sample)
        normaliser = fit_normaliser(settings.normalise, grids, spec.channels)
    else:
        vocabulary = Vocabulary(run.read_json("vocabulary.json"))
        normaliser = run.read_arrays("normaliser")
    parallel.wait_for_all_hosts()
    if parallel.is_first_host():
        if is_new:
            atomic.write_json(run.path / "vocabulary.json", vocabulary.words)
            run.write_arrays("backbone", backbone)
            run.write_arrays("normaliser", normaliser)
        atomic.write_json(run.path / "config.json", config)  # last: it makes the folder a run
    return Materials(settings, pairs, vocabulary, backbone, features, normaliser)


def _tokens(materials: Materials, texts: list[str]) -> np.ndarray:
    encoded = [materials.vocabulary.encode(data.caption_words(text)) for text in texts]
    length = min(max(map(len, encoded)), materials.settings.max_length + 2)
    if cut := sum(len(caption) > length for caption in encoded):
        logger.info("%d of %d training captions are cut at --max_length.", cut, len(encoded))
    return pad_tokens(encoded, length)


def _fit(run: RunFolder, materials: Materials, dataset: Dataset) -> dict[str, Any]:
    settings, pairs = materials.settings, materials.pairs
    network = Network(settings, len(materials.vocabulary))
    logger.info(
        "%s has %.2f M parameters and knows %d words.",
        *(settings.model, network.template.size / 1e6, len(materials.vocabulary)),
    )
    plan = BatchPlan(
        _tokens(materials, [text for pair in pairs for text in pair.captions]),
        [len(pair.captions) for pair in pairs],
        batch_size=settings.batch_size,
        captions_per_pair=settings.captions_per_pair,
        visits=settings.visits_per_epoch,
        group_by_length=settings.group_by_length,
        seed=settings.seed,
    )
    loop = LoopConfig(
        settings.last_step,
        settings.eval_every or plan.steps_per_epoch,
        settings.patience,
        settings.checkpoint_every,
        settings.log_every,
        settings.parallel,
        settings.tensorboard,
    )
    validate = make_validation(materials, network, dataset.splits["val"])
    progress = Trainer(run.path, make_stages(materials, network, plan), validate, loop).run()
    return {
        "train_seconds": round(progress.seconds, 1),
        "steps": progress.step,
        "best_step": progress.best_step,
        "parameters": network.template.size,
    }


def _index_neighbours(run: RunFolder, materials: Materials) -> dict[str, Any]:
    images = [(pair.before, pair.after) for pair in materials.pairs]
    descriptions = [
        describe(*(normalise(materials.normaliser, grids[:count]) for grids in both))
        for count, *both in feature_batches(images, materials.features, materials.settings)
    ]
    tokens = _tokens(materials, [pair.captions[0] for pair in materials.pairs])
    if parallel.is_first_host():
        run.write_arrays(
            "nearest", {"descriptions": np.concatenate(descriptions), "tokens": tokens}
        )
    return {"train_seconds": 0.0, "steps": 0, "best_step": 0, "parameters": 0}


def _finish(
    run: RunFolder, settings: Settings, dataset: Dataset, facts: dict[str, Any], started: float
) -> dict[str, Any]:
    logger.info("Scoring the best model.")
    captioner = load(run.path, cache_dir=settings.cache_dir)
    evaluator = Evaluator(captioner, settings, dataset, run.path)
    results = evaluator.evaluate("val", meteor=False) | evaluator.evaluate("test", settings.meteor)
    evaluator.save_examples()
    # Compiles the program for a single pair, so that the first `diffjax caption` answers quickly.
    captioner.caption(dataset.splits["test"][0].before, dataset.splits["test"][0].after)
    results["run"] = {"seconds": round(time.monotonic() - started, 1), **facts}
    atomic.write_json(run.path / "results.json", results)
    report([run.path])
    return results
