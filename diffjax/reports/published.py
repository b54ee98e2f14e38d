"""The published scores for a run's data, and why its own may not be comparable with them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from diffjax.datasets.catalog import DATASETS
from diffjax.datasets.published import Benchmark
from diffjax.metrics.summary import label
from diffjax.options import options_of
from diffjax.reports.scored_run import Run
from diffjax.reports.tables import Cell, Table, score_cell


class Published(NamedTuple):
    tables: list[Table]
    departures: list[str]


def benchmark_for(run: Run) -> Benchmark | None:
    """None also for an outside data set that this process has not imported."""
    config = DATASETS.known(str(run.settings.get("dataset")))
    if config is None:
        return None
    fields = options_of(config).keys() & run.settings.keys()
    return config(**{name: run.settings[name] for name in fields}).benchmark()


def departures(run: Run, benchmark: Benchmark) -> list[str]:
    """The known ways in which the run's test is not the published experiment."""
    found = []
    provenance, pairs = run.provenance("test"), run.summaries["test"]["pairs"]
    if re.search(r"\b(drawn|generated)\b", provenance, re.IGNORECASE):
        found.append(f"{provenance.rstrip('.')}.")
    if pairs != benchmark.test_pairs:
        found.append(f"The test split has {pairs:,} pairs, not {benchmark.test_pairs:,}.")
    return [*found, *benchmark.departures]


def published_figures(run: Run) -> Published | None:
    benchmark = benchmark_for(run)
    if benchmark is None or "test" not in run.summaries:
        return None
    test = run.summaries["test"]
    own = [score_cell(test, key, strong=True) for key in benchmark.keys]
    tables = [_table(f"Beside test scores on {benchmark.name}", run, own, benchmark)]
    for part in benchmark.by_type if "by_type" in test else ():
        of_types = (test["by_type"].get(kind, {}) for kind in part.keys)
        own = [score_cell(scores, part.name, strong=True) for scores in of_types]
        tables.append(_table(f"{label(part.name)} by type of change", run, own, part))
    return Published(tables, departures(run, benchmark))


def _table(title: str, run: Run, own: Sequence[Cell], benchmark: Benchmark) -> Table:
    rows = [[Cell("This run", f"augmentation {run.augmentation}", strong=True), *own]]
    for name, source, scores in benchmark.systems:
        rows.append([Cell(name, source), *(Cell("–" if s is None else _quote(s)) for s in scores)])
    notes = [benchmark.sources(), *filter(None, [benchmark.remark])]
    return Table(title, ["", *map(label, benchmark.keys)], rows, notes)


def _quote(score: float) -> str:
    """With no third decimal where the source gave none."""
    return f"{score:.3f}".removesuffix("0")
