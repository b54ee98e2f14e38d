"""Scoring a trained run on a split."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax.detection.labels import data_for_model
from diffjax.errors import RunError, SettingsError
from diffjax.evaluation.evaluator import Evaluator
from diffjax.evaluation.slow_metrics import SlowMetrics
from diffjax.features.store import FeatureStore
from diffjax.inference.loading import restore, with_chosen_decoding
from diffjax.options import options_of
from diffjax.records import SPLITS
from diffjax.runs import RunFolder, names
from diffjax.runs.settings import stored_settings
from diffjax.settings import Settings
from diffjax.settings.data import usable_dataset
from diffjax.settings.general import Decoding
from diffjax.workflows.report import report

logger = logging.getLogger(__name__)


def evaluate(
    workdir: Path | str,
    split: str = "test",
    *,
    data: Path | str | None = None,
    facts: str | Sequence[str] | None = None,
    cache_dir: Path | str | None = None,
    meteor: bool = True,
    spice: bool = False,
    spice_jars: Path | str | None = None,
    trust_code: bool = False,
    **decoding: Any,
) -> dict[str, Any]:
    """Scores the run's best model, and returns the summaries by split.

    Scores on other data, or under other `decoding` (decode="beam" and so on) than the run's own,
    go to a subfolder and leave results.json alone. `facts` names the columns to check captions
    against, in place of those that the run was given; "" names none.
    """
    split = {"valid": "val", "validation": "val", "dev": "val"}.get(split.lower(), split.lower())
    if split not in SPLITS:
        raise SettingsError(f"--split={split} is not one of {', '.join(SPLITS)}.")
    run = RunFolder(workdir)
    if run.is_export:
        raise RunError(
            f"{run.path} is an export, which holds no results. Score it with `diffjax caption "
            "--data=TABLE --json` and `diffjax score`, or evaluate the run that it came from."
        )
    own = stored_settings(run, trust_code=trust_code)
    own = replace(own, data=str(data or own.data), cache_dir=str(cache_dir or ""))
    own = own if facts is None else _with_facts(own, facts)
    slow = SlowMetrics(meteor, spice, spice_jars)
    settings = with_chosen_decoding(own, decoding)
    dataset, captioner = usable_dataset(settings, [split]), restore(run, settings)
    dataset = data_for_model(dataset, settings)
    store = FeatureStore(settings.framing(), settings.cache_dir)
    fingerprint = store.fingerprint(dataset.splits[split])
    is_own_data = fingerprint == run.recorded("data", "split_fingerprints", split)
    data_folder = "" if is_own_data else f"{names.OTHER_DATA}/{fingerprint[:12]}"
    output = run.subfolder(data_folder).subfolder(_decoding_folder(own, settings))
    with run.locked():
        results = Evaluator(captioner, dataset, store, output).evaluate(split, slow)
        output.write_json(names.RESULTS, output.results() | results)
        if output.path == run.path:
            report([run.path])
        else:
            other = "decoding" if is_own_data else f"{split} split"
            logger.info("This is not the run's own %s; its files are in %s.", other, output.path)
    return results


def _with_facts(settings: Settings, facts: str | Sequence[str]) -> Settings:
    if facts and "facts" not in settings.options():
        raise SettingsError(
            f"--facts names columns of a table of pairs, and --dataset={settings.dataset} has "
            "none. Write the facts in a table with the run's ids, and give that as --references "
            "to `diffjax score`, with the run's predictions."
        )
    chosen: dict[str, Any] = {"facts": facts or ""}
    return replace(settings, **chosen)


def _decoding_folder(own: Settings, chosen: Settings) -> str:
    """Empty for the run's own decoding."""

    def described(settings: Settings) -> dict[str, Any]:
        values = {name: getattr(settings, name) for name in options_of(Decoding)}
        beams = settings.beams if settings.decoding == "beam" else 1
        return values | {"decode": settings.decoding, "beam_size": beams}

    changes = {k: v for k, v in described(chosen).items() if v != described(own)[k]}
    details = [f"{name}={value}" for name, value in changes.items() if name != "decode"]
    return f"{names.OTHER_DECODING}/{'-'.join([chosen.decoding, *details])}" if changes else ""
