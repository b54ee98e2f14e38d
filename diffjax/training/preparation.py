"""Opening a run for training, and filling it with all that precedes the first step."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from diffjax.datasets.maps import ground_size, pixel_size
from diffjax.errors import RunError
from diffjax.features.cache import CachedFeatures
from diffjax.features.normaliser import fit_normaliser
from diffjax.records import Dataset, Pair
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import Artifacts
from diffjax.runs.stored_settings import require_same_settings
from diffjax.training import parallel
from diffjax.training.counting import count_phrases, training_pairs
from diffjax.training.plan import Plan
from diffjax.training.training_set import TrainingSet

_IMAGES_FOR_STATISTICS = 512


@contextlib.contextmanager
def opened(run: RunFolder, plan: Plan, trust_code: bool) -> Iterator[None]:
    """Locks the run, and refuses one that has other settings or inputs."""
    with run.locked() if parallel.is_first_host() else contextlib.nullcontext():
        if run.exists:  # Another run may have begun and ended since the plan was made.
            require_same_settings(run, plan.settings, trust_code)
            _require_same_inputs(run, plan.config())
        for folder in names.FOLDERS:
            run.require_inside(folder)
        yield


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
    if run.has(names.RESULTS) and run.recorded(*tested) != config["data"][tested[1]]["test"]:
        raise RunError(
            f"The test pairs are not those that the results in {run.path} are from. To score the "
            f"new ones beside them, run: diffjax evaluate --workdir={run.path} --data=PATH"
        )


def prepare(run: RunFolder, plan: Plan) -> TrainingSet:
    """Fills the feature cache, and writes all that a captioner needs besides the model."""
    settings, dataset, store = plan.settings, plan.dataset, plan.store
    pairs = training_pairs(dataset, settings)
    store.matched(dataset.pairs)  # all at once, to warn only once
    pairs = store.matched(pairs)
    dataset = replace(dataset, splits={k: store.matched(x) for k, x in dataset.splits.items()})
    features = store.features(pairs + dataset.splits["val"] + dataset.splits["test"], plan.backbone)
    store.proposals(pairs + dataset.pairs)  # all at once, and not a few in each step
    stored = plan.stored if run.has(names.PHRASE_COUNTS) else None  # see `predates_word_counts`
    artifacts = stored or _new_artifacts(plan, dataset, pairs, features)
    parallel.wait_for_all_hosts()
    if parallel.is_first_host():
        if not stored:
            artifacts.write(run)
        run.write_config(**plan.config())
    return TrainingSet(settings, dataset, pairs, store, features, artifacts, plan.source)


def _new_artifacts(
    plan: Plan, dataset: Dataset, pairs: Sequence[Pair], features: CachedFeatures
) -> Artifacts:
    """Only what an export may hold, so that the model that is scored is the one that is shared."""
    settings = plan.settings
    if earlier := plan.stored or (plan.source and plan.source.artifacts):
        normaliser = earlier.normaliser
    else:
        sample = pairs[:: max(1, 2 * len(pairs) // _IMAGES_FOR_STATISTICS)]
        grids = (features([pair.before, pair.after]) for pair in sample)
        normaliser = fit_normaliser(settings.normalise, grids, settings.features.channels)
    train, spec = dataset.splits["train"], settings.features
    sizes = (
        ground_size(train, spec.levels),
        pixel_size(train) if spec.backbone.reads_pictures else None,
    )
    parts = plan.vocabulary, count_phrases(dataset), plan.backbone, normaliser
    return Artifacts(*parts, *sizes).shareable()
