"""Scores as text for a terminal."""

import textwrap
from collections.abc import Mapping, Sequence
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
    "target": "target",
    "landmark": "landmark",
    "spatial": "spatial",
    "other": "other words",
    "relation": "relation",
    "type": "change type",
    "target_shape": "target shape",
    "target_color": "target colour",
    "target_material": "target material",
    "landmark_shape": "landmark shape",
    "landmark_color": "landmark colour",
    "landmark_material": "landmark material",
    "pointing": "pointing game",
}
_BREAKDOWN_KEYS = ("bleu4", "meteor", "rouge_l", "cider", "spice", "type", "pointing")
_WIDTH = 100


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


def _score_table(summary: Mapping[str, Any]) -> str:
    intervals, constant = summary.get("intervals", {}), summary.get("constant")
    rows = [["", "score", "95% interval" if intervals else "", "constant" if constant else ""]]
    for key in (key for key in LABELS if key in summary):
        score = "not computed" if summary[key] is None else _number(summary[key])
        spread = " to ".join(map(_number, intervals.get(key, ())))
        rows.append([LABELS[key], score, spread, _number(constant.get(key)) if constant else ""])
    return _table(rows)


def _breakdown(parts: Mapping[str, Mapping[str, Any]]) -> str:
    keys = [key for key in _BREAKDOWN_KEYS if any(key in part for part in parts.values())]
    rows = [
        [name, str(part["pairs"]), *(_number(part.get(key)) for key in keys)]
        for name, part in parts.items()
    ]
    return _table([["", "pairs", *(LABELS[key] for key in keys)], *rows])


def _notes(summary: Mapping[str, Any]) -> list[str]:
    notes = [
        f"Pairs: {summary['pairs']}. Distinct captions: {summary['distinct_captions']}. "
        f"Tokenizer: {summary['tokenizer']}.",
        "Scale: x1 (0 to 1; CIDEr 0 to 10). Many papers print these scores x100.",
    ]
    if constant := summary.get("constant"):
        notes.append(f"Constant: {constant['caption']!r} for every pair, without the images.")
    if provenance := summary.get("provenance"):
        notes.append(f"Data: {provenance}")
    labels_by_reason: dict[str, list[str]] = {}
    for key, reason in summary.get("not_computed", {}).items():
        labels_by_reason.setdefault(reason, []).append(LABELS[key])
    notes += [f"{', '.join(keys)} not computed: {why}." for why, keys in labels_by_reason.items()]
    return notes + [f"Warning: {warning}" for warning in summary.get("warnings", ())]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
