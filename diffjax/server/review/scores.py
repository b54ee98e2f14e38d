"""What the page says of training: whether there are enough pairs, and how a model did."""

from collections.abc import Sequence
from typing import Any

from diffjax.metrics.summary import baseline_of
from diffjax.runs import RunFolder
from diffjax.server.review.label import Label

FEWEST_PAIRS = 20  # which leaves two each for validation and the test
_ENOUGH_PAIRS, _FEWEST_OF_A_KIND, _ENOUGH_TEST_PAIRS = 100, 5, 30
_SHOWN = {
    "facts": ("Facts", "The share of changed pairs whose caption has every fact right."),
    "detection": ("Detection", "The share of captions that are right on whether anything changed."),
    "changed_cider": ("Changed CIDEr", "How well changes are worded, from 0 to 10."),
    "cider": ("CIDEr", "The overlap with your captions on all pairs, from 0 to 10."),
}


def readiness(labels: Sequence[Label]) -> dict[str, Any]:
    """Of the labelled pairs. With an `obstacle`, training does not start."""
    count, obstacle, cautions = len(labels), "", []
    if count < FEWEST_PAIRS:
        obstacle = (
            f"Too few pairs to train on: {count} of at least {FEWEST_PAIRS}. "
            f"Label {FEWEST_PAIRS - count} more."
        )
    elif count < _ENOUGH_PAIRS:
        cautions.append(
            f"{count} pairs are few. Expect rough suggestions; a useful model usually takes a "
            "few hundred."
        )
    is_known = all(label.changed is not None for label in labels)
    unchanged = sum(label.changed is False for label in labels)
    if is_known and not obstacle and unchanged < _FEWEST_OF_A_KIND:
        cautions.append(
            "Label more pairs without a change, or the model will see one in every pair."
        )
    if is_known and not obstacle and count - unchanged < _FEWEST_OF_A_KIND:
        cautions.append("Label more pairs with a change; there are too few to learn from.")
    if not obstacle and (written := sum(map(_is_written, labels))) < FEWEST_PAIRS:
        obstacle = (
            f"A model is scored only against captions that a person wrote, and {written} pairs "
            f"have one. Write {FEWEST_PAIRS - written} more."
        )
    return {"fewest": FEWEST_PAIRS, "obstacle": obstacle, "cautions": cautions}


def _is_written(label: Label) -> bool:
    return any(caption.origin != "accepted" for caption in label.captions)


def scores_of(run: RunFolder) -> dict[str, Any]:
    test = run.results().get("test", {})
    constant, pairs = baseline_of(test), run.recorded("data", "pairs")
    rows = [
        {"name": name, "meaning": meaning, "model": test[key], "constant": constant.get(key)}
        | {"interval": test.get("intervals", {}).get(key)}
        for key, (name, meaning) in _SHOWN.items()
        if test.get(key) is not None
    ]
    return {
        "number": run.path.name,
        "workdir": str(run.path),
        "pairs": pairs,
        "rows": rows,
        "verdict": test.get("verdict", ""),
        "constant": constant.get("caption", ""),
        "is_rough": pairs["test"] < _ENOUGH_TEST_PAIRS,
    }
