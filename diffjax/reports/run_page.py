"""The report of one run."""

from collections.abc import Mapping
from typing import Any

from diffjax.metrics.facts import describe_wrong
from diffjax.metrics.outcome import UNJUDGED, advice, plain_words
from diffjax.metrics.summary import (
    AUC_NOTE,
    CONFIDENCE_NOTE,
    FACT_CONFUSION_NOTE,
    OWN_SET_NOTE,
    baseline_of,
    commonest_phrase_note,
    facts_note,
    intervals_of,
    label,
    of_changed_pairs,
    score_keys,
)
from diffjax.reports.curves import charts_of
from diffjax.reports.gallery import script_json
from diffjax.reports.heat import PALETTE
from diffjax.reports.published import published_figures
from diffjax.reports.scored_run import Run, Summary
from diffjax.reports.tables import PLAIN, Cell, Table, score_cell, score_groups
from diffjax.templates import render

_COMMONEST_MISTAKES, _EXAMPLES_OF_A_MISTAKE = 3, 2


def run_page(run: Run) -> str:
    split, summary = next(iter(run.summaries.items()))
    examples = run.gallery()
    attention = [example.get("attention") for example in examples]
    return render(
        "run.html",
        run=run,
        split=split,
        summary=summary,
        caveats=[*_provenances(run), *run.effort.get("warnings", ())],
        scores=_scores(run),
        facts=_facts(summary),
        published=published_figures(run),
        kinds=_kinds_of_change(split, summary),
        charts=charts_of([run.files.log()]),
        examples=examples,
        opening=opening_of(run, examples),
        UNJUDGED=UNJUDGED,
        gallery_json=script_json({"palette": PALETTE.ravel().tolist(), "attention": attention}),
    )


def opening_of(run: Run, examples: list[dict[str, Any]]) -> dict[str, Any]:
    """What a reader without the field's terms needs. `review` shows it too."""
    split, summary = next(iter(run.summaries.items()))
    is_own = run.settings.get("dataset") == "pairs"
    mistakes = [
        {"name": name, "count": count}
        | {"examples": [x for x in examples if x["fault"] == name][:_EXAMPLES_OF_A_MISTAKE]}
        for name, count in summary.get("outcome", {}).get("mistakes", {}).items()
    ]
    return {
        "sentences": plain_words(summary, split),
        "mistakes": mistakes[:_COMMONEST_MISTAKES],
        "advice": advice(summary, run.data.get("pairs", {}).get("train", 0)) if is_own else "",
    }


def _provenances(run: Run) -> list[str]:
    splits: dict[str, list[str]] = {}
    for split in run.summaries:
        splits.setdefault(run.provenance(split), []).append(split)
    return [
        text if len(splits) == 1 else f"{', '.join(names)}: {text}"
        for text, names in splits.items()
        if text
    ]


def _scores(run: Run) -> Table:
    columns: list[tuple[str, Mapping[str, Any]]] = []
    has_intervals = any(map(intervals_of, run.summaries.values()))
    notes = [PLAIN.note + " Small figures are 95% bootstrap intervals." * has_intervals]
    constants: dict[str, None] = {}
    for split, summary in run.summaries.items():
        columns.append((split.replace("_", ", "), summary))
        if constant := summary.get("constant"):
            columns.append(("constant", baseline_of(summary)))
            constants[constant["caption"]] = None
    notes += [
        f"The constant baseline is one caption, “{caption}”, scored on the split to its left."
        for caption in constants
    ]
    rows: list[list[Cell | str]] = [
        [label(key), *(score_cell(c, key, strong=c is columns[0][1]) for _, c in columns)]
        for key in score_keys(run.summaries.values())
    ]
    for key in ("pairs", "distinct_captions"):
        rows.append([key.replace("_", " "), *(str(c.get(key, "")) for _, c in columns)])
    first = columns[0][1]
    if changed := first.get("constant_changed"):
        caption = changed["caption"]
        notes.append(f"{OWN_SET_NOTE} The constant of {of_changed_pairs(first)} is “{caption}”.")
    if "commonest_phrase" in first:
        notes.append(commonest_phrase_note(first))
    if "confidence_auc" in first:
        notes.append(AUC_NOTE)
    if "confident_cider" in first:
        notes.append(CONFIDENCE_NOTE)
    for split, summary in run.summaries.items():
        if tokenizer := summary.get("tokenizer"):
            notes.append(f"Tokenizer on {split}: {tokenizer}.")
        for key, reason in summary.get("not_computed", {}).items():
            notes.append(f"{label(key)} on {split} was not computed: {reason}.")
    return Table("", ["", *(name for name, _ in columns)], rows, notes)


def _facts(summary: Summary) -> dict[str, Any] | None:
    """Whether the captions are true."""
    if not (details := summary.get("facts_details")):
        return None
    wrong_cases = [
        (case["id"], case["caption"], "; ".join(describe_wrong(case["facts"])))
        for case in details["wrong_cases"]
    ]
    notes = {"note": facts_note(details), "confusion_note": FACT_CONFUSION_NOTE}
    return details | notes | {"wrong_cases": wrong_cases}


def _kinds_of_change(split: str, summary: Summary) -> list[Table]:
    parts = {**summary.get("by_changed", {}), **summary.get("by_type", {})}
    tables = []
    groups = score_groups(list(parts.values()))
    if "by_type" not in summary:
        groups.pop("Facts", None)  # They are of the changed pairs already.
    for title, keys in groups.items():
        rows: list[list[Cell | str]] = [
            [name.replace("_", " "), str(part["pairs"]), *(score_cell(part, key) for key in keys)]
            for name, part in parts.items()
        ]
        header = ["", "pairs", *(label(key) for key in keys)]
        tables.append(Table(f"{title}, {split} split", header, rows))
    return tables
