"""Scoring a trained run on a split."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax.datasets.config import DataConfig
from diffjax.datasets.image_columns import unpacked_images
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.pairs import TableLayout
from diffjax.datasets.python_inputs import is_path
from diffjax.datasets.reading_rules import PRESENT_RULES
from diffjax.errors import DataError, RunError, SettingsError
from diffjax.features.store import FeatureStore
from diffjax.inference.loading import restore, with_chosen_decoding
from diffjax.options import options_of
from diffjax.records import SPLITS, Dataset
from diffjax.reports.results import Results
from diffjax.runs import RunFolder, names
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings import Settings
from diffjax.settings.data import checked_dataset, existing_path, usable_dataset
from diffjax.settings.general import Decoding
from diffjax.training.labels import data_for_model
from diffjax.workflows.evaluation import other_data
from diffjax.workflows.evaluation.evaluator import Evaluator
from diffjax.workflows.evaluation.slow_metrics import SlowMetrics
from diffjax.workflows.given_data import stored_data
from diffjax.workflows.reporting import report

logger = logging.getLogger(__name__)


def evaluate(
    workdir: Path | str,
    split: str = "test",
    *,
    data: Any = None,
    facts: str | Sequence[str] | None = None,
    cache_dir: Path | str | None = None,
    meteor: bool = True,
    spice: bool = False,
    spice_jars: Path | str | None = None,
    trust_code: bool = False,
    **decoding: Any,
) -> Results:
    """Scores the run's best model, and returns the summaries by split.

    Scores on other data, or under other `decoding` (decode="beam" and so on) than the run's own,
    go to a subfolder and leave results.json alone. `facts` names the columns to check captions
    against, in place of those that the run was given; "" names none.

    `data` is anything that `train` takes. All of another table is scored, unless it gives splits;
    `columns`, `encoding`, `before_folder` and `after_folder` say how to read it.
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
    trained = stored_settings(run, trust_code=trust_code)
    trained = replace(trained, data=stored_data(run), cache_dir=str(cache_dir or ""))
    layout = {name: decoding.pop(name) for name in TableLayout._fields if name in decoding}
    own = replace(trained, data=str(data or trained.data) if is_path(data) else "", **layout)
    if facts is None and isinstance(data, Dataset) and "facts" in own.options():
        facts = list(data.facts)
    own = own if facts is None else _with_facts(own, facts)
    slow = SlowMetrics(meteor, spice, spice_jars)
    settings = with_chosen_decoding(own, decoding)
    store = FeatureStore(settings.features, settings.proposer, settings.align, settings.cache_dir)
    dataset, is_foreign = _dataset(run, trained, settings, data, layout, split, store)
    dataset = data_for_model(dataset, settings)
    model, pairs = restore(run, settings), dataset.splits[split]
    fingerprint = store.fingerprint(pairs)
    is_own_data = not is_foreign and fingerprint == other_data.recorded_fingerprint(run, split)
    data_folder = "" if is_own_data else f"{names.OTHER_DATA}/{fingerprint[:12]}"
    output = run.subfolder(data_folder).subfolder(_decoding_folder(own, settings))
    with run.locked():
        constants = other_data.constants_of(run, is_own_data)
        results = Evaluator(model, dataset, store, output, constants).evaluate(split, slow)
        if is_foreign:
            results[split]["warnings"] += other_data.overlap_warnings(pairs, trained, store)
        output.write_json(names.RESULTS, output.results() | results)
        if output.path == run.path:
            report([run.path])
        else:
            other = "decoding" if is_own_data else f"{split} split"
            logger.info("This is not the run's own %s; its files are in %s.", other, output.path)
    return Results(results)


def _dataset(
    run: RunFolder,
    trained: Settings,
    settings: Settings,
    data: Any,
    layout: dict[str, Any],
    split: str,
    store: FeatureStore,
) -> tuple[Dataset, bool]:
    """The pairs, and whether they are from another table than the run's."""
    config = settings.data_config
    if is_path(data):
        data = existing_path(settings)
        is_elsewhere = data and data.resolve() != Path(trained.data).resolve()
        if not (is_elsewhere and type(config) is PairsConfig):
            return usable_dataset(settings, [split]), False
    elif not isinstance(config, PairsConfig):
        if isinstance(data, Dataset) and data.name == run.recorded("data", "name"):
            return checked_dataset(data, settings, [split]), False
        if type(config).extra_tests is not DataConfig.extra_tests:
            raise SettingsError(
                f"--dataset={settings.dataset} has tests that need its own kind of data. To score "
                "the run on other pairs, pass them to `caption_many`, and the captions to `score`."
            )
        config = PairsConfig(**layout)
    unpack_to = unpacked_images(settings.cache_dir)
    given, is_own = config.given(data, unpack_to), False
    with contextlib.suppress(DataError):  # The run's own table could be split.
        dataset = config.usable(config.split(given))
        is_own = other_data.is_trained_on(dataset, settings, split, run, store)
    if is_own:
        return checked_dataset(dataset, settings, [split]), False
    if isinstance(data, Path) and config.reading_rules != PRESENT_RULES:
        given = replace(config, reading_rules=PRESENT_RULES).given(data, unpack_to)
    return checked_dataset(other_data.as_foreign(given, split), settings, [split]), True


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
