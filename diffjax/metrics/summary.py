"""Scores as text for a terminal."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from diffjax.files.problems import printable
from diffjax.metrics.facts import FACT_PREFIX, describe_wrong, is_fact_score

LABELS = {
    "facts": "facts",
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
    "commonest_phrase_share": "commonest phrase",
    "confidence_auc": "confidence AUC",
    "confident_cider": "CIDEr, surer half",
    "doubtful_cider": "CIDEr, other half",
    "brier": "Brier score",
    "unfamiliar": "unfamiliar",
    "region_iou": "regions' IoU",
    "pixel_iou": "outlines' pixel IoU",
    "outlines_per_thing": "outlines a thing",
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
_FEWEST_GROUPS = 10  # for an interval
_WIDTH = 100
_WRONG_CASES_PRINTED = 5
_LONGEST_LABEL = 24
OWN_SET_NOTE = (
    "Changed CIDEr and CIDEr as own set take their word frequencies from those pairs alone, as "
    "papers do. Plain CIDEr keeps the whole set's."
)
CONFIDENCE_NOTE = (
    "The two halves split the changed pairs by their captions' confidence. The Brier score is the "
    "mean squared error of the change probability, so lower is better."
)
AUC_NOTE = (
    "Confidence AUC is the chance that a caption whose facts are right has a higher confidence "
    "than one whose facts are wrong; guessing gives 0.5."
)
MASKS_NOTE = (
    "This run was trained with masks. They shape its regions, and neither its captions nor its "
    "verdicts. Outlines a thing: the number of outlines, over that of the patches in the masks."
)
FACT_CONFUSION_NOTE = (
    "In a fact's table, rows are true phrases, and columns what the caption states in their place."
)


def label(key: str) -> str:
    """A data set's own metric goes by its name."""
    if key.startswith(FACT_PREFIX):
        return f"fact: {key.removeprefix(FACT_PREFIX).replace('_', ' ')}"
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
    keys = [key for key in LABELS | present if key in present]
    return sorted(keys, key=lambda key: not is_fact_score(key))


def format_summary(summary: Mapping[str, Any]) -> str:
    """The scores of `Evaluation.summary`, beside its "constant" entry where it has one."""
    sections = [_score_table(summary)]
    sections += [_breakdown(summary[key]) for key in ("by_changed", "by_type") if key in summary]
    if confusion := summary.get("confusion"):
        sections.append(_confusion("true \\ stated", confusion["labels"], confusion["counts"]))
    if details := summary.get("facts_details"):
        sections += [
            _confusion(f"{table['column']}: true \\ stated", table["labels"], table["counts"])
            for table in details["confusion"]
        ]
        sections += [_wrong_cases(details)] if details["wrong"] else []
    sections.append("\n".join(textwrap.fill(note, _WIDTH) for note in _notes(summary)))
    return "\n\n".join(sections)


def has_few_groups(summary: Mapping[str, Any]) -> bool:
    return summary.get("groups", summary.get("pairs", 0)) < _FEWEST_GROUPS


def intervals_of(summary: Mapping[str, Any]) -> dict[str, list[float]]:
    """Those that mean something. Where all pairs agree, resampling them shows no spread."""
    intervals = {} if has_few_groups(summary) else summary.get("intervals", {})
    return {key: ends for key, ends in intervals.items() if ends[1] - ends[0] > 1e-6}


def baseline_of(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The constant baseline's scores. The changed pairs have a constant caption of their own."""
    baseline = dict(summary.get("constant", {}))
    if changed := summary.get("constant_changed"):
        baseline["changed_cider"] = changed["cider"]
        baseline |= {key: score for key, score in changed.items() if is_fact_score(key)}
    return baseline


def facts_note(details: Mapping[str, Any]) -> str:
    return (
        f"Facts: the share of the {details['pairs']:,} changed pairs whose caption states exactly "
        f"the pair's phrases in every column ({', '.join(details['columns'])})."
    )


def commonest_phrase_note(summary: Mapping[str, Any]) -> str:
    record = summary["commonest_phrase"]
    own = "no caption that states a change has five words."
    if record["phrase"]:
        own = (
            f"“{record['phrase']}” is in {summary['commonest_phrase_share']:.0%} of the "
            f"{record['captions']:,} captions that state a change, and in "
            f"{record['share_in_references']:.0%} of such references."
        )
    theirs = (
        f" The references' own commonest, “{record['references_phrase']}”, is in "
        f"{record['references_share']:.0%} of them."
    )
    return f"Commonest phrase: {own}" + theirs * bool(record["references_phrase"])


def of_changed_pairs(summary: Mapping[str, Any]) -> str:
    """The scores whose baseline is the changed pairs' constant caption."""
    return "changed CIDEr" + " and facts" * ("facts" in summary)


def _score_table(summary: Mapping[str, Any]) -> str:
    intervals, constant = intervals_of(summary), baseline_of(summary)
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


def _confusion(corner: str, labels: Sequence[str], counts: Sequence[Sequence[int]]) -> str:
    """Where the labels are too wide to head the columns, their numbers do."""
    names = [_shortened(name, _LONGEST_LABEL) for name in labels]
    heads = names
    if max(map(len, [corner, *names])) + sum(len(name) + 2 for name in names) > _WIDTH:
        heads = [f"#{number}" for number in range(1, len(names) + 1)]
        names = [f"{head} {name}" for head, name in zip(heads, names, strict=True)]
    rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True) if any(row)]
    return _table([[corner, *heads], *rows])


def _wrong_cases(details: Mapping[str, Any]) -> str:
    cases = details["wrong_cases"][:_WRONG_CASES_PRINTED]
    lines = [f"Wrong facts ({len(cases)} of {details['wrong']:,} pairs; --json lists more):"]
    for case in cases:
        lines.append(f"  {case['id']}: {case['caption']}")
        lines += [f"    {line}" for line in describe_wrong(case["facts"])]
    return "\n".join(_shortened(line, 2 * _WIDTH) for line in lines)


def _shortened(text: str, width: int) -> str:
    text = printable(text)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _notes(summary: Mapping[str, Any]) -> list[str]:
    notes = [
        f"Pairs: {summary['pairs']}. Distinct captions: {summary['distinct_captions']}. "
        f"Tokenizer: {summary['tokenizer']}.",
        "Scale: x1 (0 to 1; CIDEr 0 to 10). Many papers print these scores x100.",
    ]
    if constant := summary.get("constant"):
        notes.append(f"Constant: {constant['caption']!r} for every pair, without the images.")
    if constant := summary.get("constant_changed"):
        notes.append(f"Constant for {of_changed_pairs(summary)}: {constant['caption']!r}.")
    if details := summary.get("facts_details"):
        notes.append(facts_note(details))
    if "commonest_phrase" in summary:
        notes.append(printable(commonest_phrase_note(summary)))
    if "confidence_auc" in summary:
        notes.append(AUC_NOTE)
    if "cider" in summary and ("by_changed" in summary or "by_type" in summary):
        notes.append(OWN_SET_NOTE)
    if "confident_cider" in summary:
        notes.append(CONFIDENCE_NOTE)
    if summary.get("trained_with_masks"):
        notes.append(MASKS_NOTE)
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
