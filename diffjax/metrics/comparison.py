"""Whether two systems differ on the same pairs by more than the choice of pairs explains."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.errors import DataError
from diffjax.metrics.statistics import Counts, interval, resampled_scores, scores_of

# With fewer groups, equal systems have more than a 5% chance that one of them wins in every group.
FEWEST_GROUPS = 6


@dataclass(frozen=True)
class Difference:
    difference: float  # a - b
    low: float
    high: float
    significant: bool  # the 95% interval leaves out 0


def compare(
    statistics_a: Mapping[str, Any], statistics_b: Mapping[str, Any]
) -> dict[str, Difference]:
    """A paired bootstrap of the scores in both `Evaluation.statistics`."""
    ids, groups, a = _in_id_order(statistics_a)
    other_ids, _, b = _in_id_order(statistics_b)
    if ids != other_ids:
        examples = ", ".join(sorted(set(ids) ^ set(other_ids))[:3])
        raise DataError(
            f"The runs were scored on different pairs ({len(ids)} and {len(other_ids)}; only one "
            f"has {examples}). Evaluate both on the same data and split to compare them."
        )
    if statistics_a.get("references") != statistics_b.get("references"):
        raise DataError(
            "The runs were scored on different pairs: the ids agree, but the references do not. "
            "Evaluate both on the same data and split to compare them."
        )
    size = max(groups) + 1
    scores_a, scores_b = scores_of(a), scores_of(b)
    samples_a, samples_b = resampled_scores(a, groups), resampled_scores(b, groups)
    differences = {}
    facts_a, facts_b = statistics_a.get("facts", {}), statistics_b.get("facts", {})
    for key in (k for k in scores_a if k in scores_b and facts_a.get(k) == facts_b.get(k)):
        difference = scores_a[key] - scores_b[key]
        samples = samples_a[key] - samples_b[key]
        low, high = interval(samples, size) if size > 1 else (difference, difference)
        significant = size >= FEWEST_GROUPS and (low > 0 or high < 0)
        differences[key] = Difference(difference, low, high, significant)
    return differences


def _in_id_order(statistics: Mapping[str, Any]) -> tuple[list[str], list[int], Counts]:
    try:
        ids = statistics["ids"]
        order = np.argsort(ids, kind="stable")
        counts = {name: np.array(rows, float)[order] for name, rows in statistics["counts"].items()}
        return sorted(ids), [int(statistics["groups"][row]) for row in order], counts
    except (LookupError, TypeError, ValueError, AttributeError):
        raise DataError(
            "A run's file under statistics/ is damaged; write it again with `diffjax evaluate`."
        ) from None
