"""Training a run, from the settings to the report."""

import contextlib
import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax.backbones.weights import weights_digest
from diffjax.errors import RunError, SettingsError
from diffjax.features.cache import FeatureCache
from diffjax.features.extractor import Extractor
from diffjax.features.normaliser import fit_normaliser
from diffjax.locations import cache_root
from diffjax.metrics.meteor import start_meteor
from diffjax.options import Values
from diffjax.records import SPLITS, Dataset, Weights
from diffjax.runs import RunFolder
from diffjax.settings import Settings
from diffjax.settings.parts import PARTS, flattened
from diffjax.settings.stored import require_same_settings
from diffjax.training import parallel
from diffjax.training.checkpoints import Checkpoints
from diffjax.training.log import summary_writer_class
from diffjax.workflows import data, presets
from diffjax.workflows.aligning import Aligner
from diffjax.workflows.captioning import restore
from diffjax.workflows.evaluation import Evaluator
from diffjax.workflows.finders import fit_finder
from diffjax.workflows.learners import learner_for
from diffjax.workflows.materials import Materials
from diffjax.workflows.reporting import report
from diffjax.workflows.restoring import Fixtures, settings_of
from diffjax.workflows.slow_metrics import SlowMetrics
from diffjax.workflows.stopwatch import Stopwatch
from diffjax.workflows.warm_start import Source

logger = logging.getLogger(__name__)

_IMAGES_FOR_STATISTICS = 512


def train(workdir: Path | str, *, trust_code: bool = False, **chosen: Any) -> dict[str, Any]:
    """Trains or resumes a run, and returns what results.json holds.

    The keywords are the flags of `diffjax train`; `model`, `dataset` and `backbone` also take a
    config or its class. On all hosts but the first, the result is empty.
    """
    watch, run = Stopwatch(), RunFolder(workdir)
    flags = flattened({name: value for name, value in chosen.items() if value is not None})
    run.require_room()
    parallel.require_joined_hosts()
    settings, dataset, source = _settle(run, flags, trust_code)
    presets.warn_of_unread_flags(flags, settings)
    learner = learner_for(settings)
    learner.check()
    slow = SlowMetrics(settings.meteor, settings.spice, settings.spice_jars)
    counts = " / ".join(f"{len(dataset.splits[split]):,}" for split in SPLITS)
    logger.info("%s: %s pairs (train / val / test). %s", dataset.name, counts, dataset.provenance)
    warnings = [*dataset.warnings, *data.training_warnings(dataset, settings)]
    backbone = _backbone(run, settings, source)
    config = _config(settings, dataset, backbone)

    with run.locked() if parallel.is_first_host() else contextlib.nullcontext():
        if run.exists:  # Another run may have begun and ended meanwhile.
            require_same_settings(settings_of(run, trust_code=trust_code), settings, run.path)
            _require_same_inputs(run, config)
        for folder in ("checkpoints", "tensorboard", "predictions", "statistics", "examples"):
            run.require_inside(folder)
        earlier = _earlier_seconds(run)
        aligner = Aligner(settings)
        watch.finished("reading")
        materials = _prepare(run, settings, dataset, backbone, config, source, aligner)
        watch.finished("features")
        facts = learner.fit(run, materials) | {"warnings": warnings + aligner.warnings}
        watch.finished("training")
        if not parallel.is_first_host():
            return {}
        logger.info("Learning where changes are, and what is familiar.")
        fit_finder(run, materials, *learner.restore(run, materials.fixtures))
        watch.finished("finder")
        evaluator = Evaluator(restore(run, settings), dataset, run, aligner)
        return _finish(run, evaluator, slow, facts, watch, earlier)


def _settle(run: RunFolder, flags: Values, trust: bool) -> tuple[Settings, Dataset, Source | None]:
    """The settings, the data that they depend on, and the run to start from."""
    for part in PARTS.keys() & flags.keys():
        PARTS[part].find(flags[part])  # To name a class is to agree to its import.
    source = None
    if run.exists:
        stored = settings_of(run, trust_code=trust)
        settings = presets.resumed(stored, flags)
        require_same_settings(stored, settings, run.path)
        if settings.init_from and not any(run.checkpoints.glob("*[0-9]")):
            source = Source.read(settings.init_from, trust)
    else:
        if flags.get("init_from"):
            source = Source.read(flags["init_from"], trust)
            flags = presets.inherited(source.settings) | flags
        settings = presets.resolve(flags)
    if settings.tensorboard:
        summary_writer_class()
    dataset = data.usable_dataset(settings)
    if not run.exists:
        settings = presets.resolve(flags, dataset)
    if source is not None:
        source.require_fit(settings)
    if path := data.data_path(settings):
        settings = replace(settings, data=str(path.absolute()))
    return settings, dataset, source


def _backbone(run: RunFolder, settings: Settings, source: Source | None) -> Weights:
    """A resumed run uses its own copy, and so needs no network."""
    if run.exists and settings.weights == run.recorded("settings").get("weights"):
        weights = Fixtures.read(run, settings).backbone
    elif source is not None:
        weights = source.fixtures.backbone
    else:
        weights = settings.backbone_config.load(settings.weights)
    if settings.fine_tune and not any(map(settings.backbone_config.is_fine_tuned, weights)):
        raise SettingsError(
            f"--fine_tune finds no weights to train in {settings.backbone_config}. "
            "A ResNet needs --stage=2 or more, and your own backbone `is_fine_tuned`."
        )
    return weights


def _config(settings: Settings, dataset: Dataset, backbone: Weights) -> dict[str, Any]:
    fingerprints = {split: data.fingerprint(pairs) for split, pairs in dataset.splits.items()}
    return {
        "settings": settings.values(),
        "data": {
            "name": dataset.name,
            "provenance": dataset.provenance,
            "augmented": settings.data_config.is_augmented,
            "fingerprint": fingerprints["train"][:32] + fingerprints["val"][:32],
            "split_fingerprints": fingerprints,
            "pairs": {split: len(pairs) for split, pairs in dataset.splits.items()},
        },
        "backbone": {
            **settings.features.description(),
            "weights": settings.weights or settings.backbone_config.hub_name,
            "weights_sha256": weights_digest(backbone),
        },
    }


def _require_same_inputs(run: RunFolder, config: dict[str, Any]) -> None:
    for part, key, what in (
        ("data", "fingerprint", "other data"),
        ("backbone", "weights_sha256", "other backbone weights"),
    ):
        if run.recorded(part, key) != config[part][key]:
            raise RunError(
                f"{run.path} holds a run that was trained with {what}. Go back to those to "
                "resume it, or choose another --workdir."
            )
    tested = ("data", "split_fingerprints", "test")
    if run.has("results.json") and run.recorded(*tested) != config["data"][tested[1]]["test"]:
        raise RunError(
            f"The test pairs are not those that the results in {run.path} are from. To score the "
            f"new ones beside them, run: diffjax evaluate --workdir={run.path} --data=PATH"
        )


def _earlier_seconds(run: RunFolder) -> float:
    """What earlier processes spent on this run: all of it, or at least their training."""
    checkpoints, scored = Checkpoints(run.checkpoints), run.results().get("run", {})
    seconds = scored.get("seconds", 0.0)
    with contextlib.suppress(RunError):  # Resuming deals with a damaged checkpoint.
        for latest in checkpoints.steps()[-1:]:
            seconds += max(0, checkpoints.progress(latest).seconds - scored.get("train_seconds", 0))
    return seconds


def _prepare(
    run: RunFolder,
    settings: Settings,
    dataset: Dataset,
    backbone: Weights,
    config: dict[str, Any],
    source: Source | None,
    aligner: Aligner,
) -> Materials:
    """Fills the feature cache, and writes all that a captioner needs besides the model."""
    pairs, spec = data.training_pairs(dataset, settings), settings.features
    aligner([pair for split in dataset.splits.values() for pair in split])  # to warn only once
    pairs = aligner(pairs)
    dataset = replace(dataset, splits={k: aligner(split) for k, split in dataset.splits.items()})
    cache = FeatureCache(cache_root(settings.cache_dir), spec, config["backbone"]["weights_sha256"])
    images = data.images_of(pairs + dataset.splits["val"] + dataset.splits["test"])
    features = cache.features(images, Extractor(spec, backbone))
    phrasing = data.count_phrasing(dataset)
    if run.exists:
        fixtures = replace(Fixtures.read(run, settings), phrasing=phrasing)
    else:
        sample = pairs[:: max(1, 2 * len(pairs) // _IMAGES_FOR_STATISTICS)]
        grids = (features([pair.before, pair.after]) for pair in sample)
        if source is None:
            normaliser = fit_normaliser(settings.normalise, grids, spec.channels)
        else:
            normaliser = source.fixtures.normaliser
        fixtures = Fixtures(
            data.count_vocabulary(dataset, settings), phrasing, backbone, normaliser
        )
    is_whole = run.exists and run.has("phrasing.json")  # which the first runs lack
    parallel.wait_for_all_hosts()
    if parallel.is_first_host():
        if not is_whole:
            fixtures.write(run)
        run.write_config(**config)
    return Materials(settings, dataset, pairs, features, fixtures, source)


def _finish(
    run: RunFolder,
    evaluator: Evaluator,
    slow: SlowMetrics,
    facts: dict[str, Any],
    watch: Stopwatch,
    earlier_seconds: float,
) -> dict[str, Any]:
    logger.info("Scoring the best model.")
    if slow.meteor:
        start_meteor()
    results = evaluator.evaluate("val", SlowMetrics()) | evaluator.evaluate("test", slow)
    evaluator.save_examples()
    watch.finished("scoring")
    seconds = round(earlier_seconds + time.monotonic() - watch.started, 1)
    results["run"] = {"seconds": seconds, **facts, "phases": watch.phases}
    run.write_json("results.json", results)
    report([run.path])
    return results
