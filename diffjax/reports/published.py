"""The published scores for a run's data, and why its own may not be comparable with them."""

import re

from diffjax.datasets.catalog import DATASETS
from diffjax.datasets.published import Benchmark
from diffjax.options import options_of
from diffjax.reports.scored_run import Run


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
