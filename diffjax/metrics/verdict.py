"""In plain words, whether a model did better than one sentence that ignores the images."""

from collections.abc import Mapping
from typing import Any

from diffjax.metrics.summary import baseline_of, has_few_groups

_SETS = {"cider": "all pairs", "changed_cider": "the changed pairs"}


def verdict(summary: Mapping[str, Any]) -> str:
    """Facts come first. Where no text metric was asked for, detection is all there is."""
    sentences = []
    if details := summary.get("facts_details"):
        columns = ", ".join(details["columns"])
        share = f"{summary['facts']:.1%} of the changed pairs"
        sentences.append(f"The caption has every fact right ({columns}) for {share}.")
        if finding := _finding(summary, "facts"):
            sentences.append(f"On facts, the model {finding}.")
    for key, pairs in _SETS.items():
        if finding := _finding(summary, key):
            sentences.append(f"On {pairs}, the model {finding}.")
    if "cider" not in summary and (finding := _finding(summary, "detection")):
        sentences.append(f"On whether a pair changed, the model {finding}.")
    return " ".join(sentences)


def _finding(summary: Mapping[str, Any], key: str) -> str:
    score, constant = summary.get(key), baseline_of(summary).get(key)
    if score is None or constant is None:
        return ""
    scores = "CIDEr " * (key in _SETS) + f"{score:.2f} against {constant:.2f}"
    if score <= constant:
        return f"does NOT beat one constant sentence ({scores}), which sees no image"
    if has_few_groups(summary):
        return f"is ahead of one constant sentence ({scores}), on too few pairs to be sure"
    if summary["intervals"].get(key, [score])[0] <= constant:
        return f"is ahead of one constant sentence ({scores}), but within its interval"
    return f"beats one constant sentence ({scores})"
