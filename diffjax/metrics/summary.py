"""Scores as text for a terminal."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

LABELS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "own_set_cider": "CIDEr as own set",
    "changed_cider": "changed CIDEr",
    "detection": "detection",
    "missed_changes": "missed changes",
    "false_alarms": "false alarms",
    "confident_cider": "CIDEr, surer half",
    "doubtful_cider": "CIDEr, other half",
    "brier": "Brier score",
    "unfamiliar": "unfamiliar",
    "region_iou": "regions' IoU",
}
_OTHER_LABELS = {"other": "other words", "type": "change type", "pointing": "pointing game"}
_BREAKDOWN_KEYS = (
    "bleu4",
    "meteor",
    "rouge_l",
    "cider",
    "own_set_cider",
    "spice",
    "type",
    "pointing",
)
_WIDTH = 100
OWN_SET_NOTE = (
    "Changed CIDEr and CIDEr as own set take their word frequencies from those pairs alone, as "
    "papers do. Plain CIDEr keeps the whole set's."
)
CONFIDENCE_NOTE = (
    "The two halves split the changed pairs by their captions' confidence. The Brier score is the "
    "mean squared error of the change probability, so lower is better."
)


def label(key: str) -> str:
    """A data set's own metric goes by its name."""
    plain = key.replace("_color", "_colour").replace("_", " ")
    return (LABELS | _OTHER_LABELS).get(key, plain)


def score_keys(summaries: Iterable[Mapping[str, Any]]) -> list[str]:
    """The scores that any of the summaries holds, in display order."""
    present = {
        key: None
        for summary in summaries
        for key, value in summary.items()
        if key in LABELS or isinstance(value, float)
    }
    return [key for key in LABELS | present if key in present]


def format_summary(summary: Mapping[str, Any]) -> str:
    """The scores of `Evaluation.summary`, beside its "constant" entry where it has one."""
    sections = [_score_table(summary)]
    sections += [_breakdown(summary[key]) for key in ("by_changed", "by_type") if key in summary]
    if confusion := summary.get("confusion"):
        labels = confusion["labels"]
        rows = [[a, *map(str, row)] for a, row in zip(labels, confusion["counts"], strict=True)]
        sections.append(_table([["true \\ stated", *labels], *rows]))
    sections.append("\n".join(textwrap.fill(note, _WIDTH) for note in _notes(summary)))
    return "\n\n".join(sections)


def baseline_of(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The constant baseline's scores. The changed pairs have a constant caption of their own."""
    baseline = dict(summary.get("constant", {}))
    if changed := summary.get("constant_changed"):
        baseline["changed_cider"] = changed["cider"]
    return baseline


def _score_table(summary: Mapping[str, Any]) -> str:
    intervals, constant = summary.get("intervals", {}), baseline_of(summary)
    rows = [["", "score", "95% interval" if intervals else "", "constant" if constant else ""]]
    for key in score_keys([summary]):
        score = "not computed" if summary[key] is None else _number(summary[key])
        spread = " to ".join(map(_number, intervals.get(key, ())))
        rows.append([label(key), score, spread, _number(constant.get(key)) if constant else ""])
    return _table(rows)


def _breakdown(parts: Mapping[str, Mapping[str, Any]]) -> str:
    keys = [key for key in _BREAKDOWN_KEYS if any(key in part for part in parts.values())]
    rows = [
        [name, str(part["pairs"]), *(_number(part.get(key)) for key in keys)]
        for name, part in parts.items()
    ]
    return _table([["", "pairs", *map(label, keys)], *rows])


def _notes(summary: Mapping[str, Any]) -> list[str]:
    notes = [
        f"Pairs: {summary['pairs']}. Distinct captions: {summary['distinct_captions']}. "
        f"Tokenizer: {summary['tokenizer']}.",
        "Scale: x1 (0 to 1; CIDEr 0 to 10). Many papers print these scores x100.",
    ]
    if constant := summary.get("constant"):
        notes.append(f"Constant: {constant['caption']!r} for every pair, without the images.")
    if constant := summary.get("constant_changed"):
        notes.append(f"Constant for changed CIDEr: {constant['caption']!r}.")
    if "by_changed" in summary or "by_type" in summary:
        notes.append(OWN_SET_NOTE)
    if "confident_cider" in summary:
        notes.append(CONFIDENCE_NOTE)
    if provenance := summary.get("provenance"):
        notes.append(f"Data: {provenance}")
    labels_by_reason: dict[str, list[str]] = {}
    for key, reason in summary.get("not_computed", {}).items():
        labels_by_reason.setdefault(reason, []).append(label(key))
    notes += [f"{', '.join(keys)} not computed: {why}." for why, keys in labels_by_reason.items()]
    if verdict := summary.get("verdict"):
        notes.append(f"Verdict: {verdict}")
    return notes + [f"Warning: {warning}" for warning in summary.get("warnings", ())]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
