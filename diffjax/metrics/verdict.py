"""In plain words, whether a model did better than one sentence that ignores the images."""

from collections.abc import Mapping
from typing import Any

from diffjax.metrics.summary import baseline_of

_SETS = {"cider": "all pairs", "changed_cider": "the changed pairs"}


def verdict(summary: Mapping[str, Any]) -> str:
    """Empty where CIDEr was not computed."""
    baseline, sentences = baseline_of(summary), []
    for key, pairs in _SETS.items():
        if summary.get(key) is None or baseline.get(key) is None:
            continue
        scores = f"CIDEr {summary[key]:.2f} against {baseline[key]:.2f}"
        if summary[key] <= baseline[key]:
            finding = f"does NOT beat one constant sentence ({scores}), which sees no image"
        elif summary["intervals"].get(key, [summary[key]])[0] <= baseline[key]:
            finding = f"is ahead of one constant sentence ({scores}), but within its interval"
        else:
            finding = f"beats one constant sentence ({scores})"
        sentences.append(f"On {pairs}, the model {finding}.")
    return " ".join(sentences)
