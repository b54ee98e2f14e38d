"""Runs that differ only in their seed, as one row of means and deviations."""

import json
import re
from collections.abc import Mapping

from diffjax.metrics.summary import label
from diffjax.options import options_of
from diffjax.reports.scored_run import Run
from diffjax.reports.tables import Scale, Table
from diffjax.settings.general import General

# What may differ in a resumed run does not make another setting, unless it changes the result.
_IGNORED = {name for name, option in options_of(General).items() if option.free}
_IGNORED |= {"seed", "facts"}
_IGNORED -= {"max_steps", "self_critical_steps", "precision", "weights"}


def seed_groups(runs: Mapping[str, Run]) -> dict[str, list[Run]]:
    """By a name for each setting. A seed that comes again starts a group of its own."""
    groups: dict[tuple[str, int], dict[str, Run]] = {}
    seen: list[tuple[str, object]] = []
    for name, run in runs.items():
        values = {key: value for key, value in run.settings.items() if key not in _IGNORED}
        setting = json.dumps([values, run.data.get("split_fingerprints")], sort_keys=True)
        seeded = (setting, run.settings.get("seed"))
        groups.setdefault((setting, seen.count(seeded)), {})[name] = run
        seen.append(seeded)
    named: dict[str, list[Run]] = {}
    for group in groups.values():
        stems = {re.sub(r"[\W_]*(seed\W?)?\d+$", "", name) for name in group}
        shared = stems.pop() if len(stems) == 1 else ""
        is_telling = len(group) > 1 and shared and shared not in named and shared not in runs
        named[shared if is_telling else ", ".join(group)] = list(group.values())
    return named


def seed_table(
    groups: Mapping[str, list[Run]], split: str, title: str, keys: list[str], scale: Scale
) -> Table:
    def cell(runs: list[Run], key: str) -> str:
        scores = [run.summaries[split].get(key) for run in runs]
        known = [score for score in scores if score is not None]
        return scale.spread(known) if len(known) == len(scores) else "–"

    rows = [
        [name, str(runs[0].settings.get("model", "")), runs[0].augmentation, str(len(runs))]
        + [cell(runs, key) for key in keys]
        for name, runs in groups.items()
    ]
    notes = [f"{scale.note} Each is the mean ± the sample standard deviation over seeds."]
    notes += dict.fromkeys(
        f"Data: {run.dataset}. {run.provenance(split)}".strip()
        for runs in groups.values()
        for run in runs
    )
    header = ["setting", "model", "augmentation", "seeds", *map(label, keys)]
    return Table(f"{title} on {split}, over seeds", header, rows, notes, text_columns=3)
