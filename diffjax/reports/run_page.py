"""The report of one run."""

from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element

from diffjax.metrics.summary import (
    AUC_NOTE,
    CONFIDENCE_NOTE,
    OWN_SET_NOTE,
    baseline_of,
    commonest_phrase_note,
    label,
    of_changed_pairs,
    score_keys,
)
from diffjax.reports.curves import curves
from diffjax.reports.facts import facts_section
from diffjax.reports.gallery import script_json
from diffjax.reports.heat import PALETTE
from diffjax.reports.markup import asset, caveat, element, note, render_page, section
from diffjax.reports.published import published_figures
from diffjax.reports.scored_run import Run, Summary
from diffjax.reports.tables import (
    PLAIN,
    Cell,
    Table,
    confusion_html,
    score_cell,
    score_groups,
    to_html,
)

_WRONG_FACT = "A mistake has a fact wrong, or describes a change where there is none."
_POOR_CAPTION = (
    "A mistake fails one of the data set's main checks, or is wrong about whether anything "
    "changed, or has a poor CIDEr."
)


def run_page(run: Run) -> str:
    split, summary = next(iter(run.summaries.items()))
    examples = run.gallery()
    parts = {
        "Scores": _scores(run),
        "Facts": facts_section(split, summary),
        "Published figures": published_figures(run),
        "Kinds of change": _kinds_of_change(split, summary),
        "Training": _training(run),
        "Gallery": _gallery(examples, "facts" in run.summaries.get("test", {})),
        "Settings": _settings(run),
    }
    sections = {title: section(title, *content) for title, content in parts.items() if content}
    links = (element("a", title, href=f"#{node.get('id')}") for title, node in sections.items())
    return render_page(
        f"{run.settings.get('model', 'A model')} on {run.dataset}",
        element("p", _facts(run), class_="facts"),
        element("nav", *links),
        *map(caveat, [*_provenances(run), *run.effort.get("warnings", ())]),
        *([element("p", summary["verdict"], id="verdict")] if summary.get("verdict") else []),
        *sections.values(),
        script=asset("gallery.js") if examples else "",
    )


def _facts(run: Run) -> str:
    facts = [f"Run {run.name}", f"augmentation {run.augmentation}"]
    if decoding := next(iter(run.summaries.values())).get("decoding"):
        facts.append(f"{decoding} decoding")
    facts += [
        f"{run.effort[key]:,} {key}" for key in ("parameters", "steps") if run.effort.get(key)
    ]
    if seconds := run.effort.get("seconds"):
        facts.append(f"{seconds / 60:.1f} minutes")
    return " · ".join(facts)


def _provenances(run: Run) -> list[str]:
    splits: dict[str, list[str]] = {}
    for split in run.summaries:
        splits.setdefault(run.provenance(split), []).append(split)
    return [
        text if len(splits) == 1 else f"{', '.join(names)}: {text}"
        for text, names in splits.items()
        if text
    ]


def _scores(run: Run) -> list[Element]:
    columns: list[tuple[str, Mapping[str, Any]]] = []
    notes = [f"{PLAIN.note} Small figures are 95% bootstrap intervals."]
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
    warnings = []
    for split, summary in run.summaries.items():
        if tokenizer := summary.get("tokenizer"):
            notes.append(f"Tokenizer on {split}: {tokenizer}.")
        for key, reason in summary.get("not_computed", {}).items():
            notes.append(f"{label(key)} on {split} was not computed: {reason}.")
        warnings += [caveat(f"{split}: {warning}") for warning in summary.get("warnings", ())]
    return [to_html(Table("", ["", *(name for name, _ in columns)], rows, notes)), *warnings]


def _kinds_of_change(split: str, summary: Summary) -> list[Element]:
    parts = {**summary.get("by_changed", {}), **summary.get("by_type", {})}
    content = []
    groups = score_groups(list(parts.values()))
    if "by_type" not in summary:
        groups.pop("Facts", None)  # They are of the changed pairs already.
    for title, keys in groups.items():
        rows: list[list[Cell | str]] = [
            [name.replace("_", " "), str(part["pairs"]), *(score_cell(part, key) for key in keys)]
            for name, part in parts.items()
        ]
        header = ["", "pairs", *(label(key) for key in keys)]
        content.append(to_html(Table(f"{title}, {split} split", header, rows)))
    if confusion := summary.get("confusion"):
        content.append(_confusion(split, confusion["labels"], confusion["counts"]))
    return content


def _confusion(split: str, labels: list[str], counts: list[list[int]]) -> Element:
    names = [label.replace("_", " ") for label in labels]
    remark = "Rows are the true change, and columns the change that the caption states."
    node = confusion_html(f"Confusion matrix, {split} split", names, counts, [remark])
    node.set("id", "confusion")
    return node


def _training(run: Run) -> list[Element]:
    best_step = run.effort.get("best_step")
    charts = curves({run.name: run.files.log()}, best_step)
    if charts and best_step is not None:
        charts.append(note(f"The dashed line marks the best checkpoint, at step {best_step:,}."))
    return charts


def _gallery(examples: list[dict[str, Any]], has_facts: bool) -> list[Element]:
    if not examples:
        return []
    mistakes = sum(example["mistake"] for example in examples)
    choice = element("input", type="checkbox", id="only-mistakes")
    boxes = element("input", type="checkbox", id="show-regions", checked="")
    has_regions = any(example.get("regions") for example in examples)
    data = script_json({"palette": PALETTE.ravel().tolist(), "examples": examples})
    return [
        element("label", choice, f" Only the mistakes ({mistakes} of these {len(examples)})"),
        *[element("label", boxes, " Boxes around what changed")] * has_regions,
        note(
            f"{_WRONG_FACT if has_facts else _POOR_CAPTION} In the overlays, brighter means more "
            "attention."
        ),
        element("noscript", "The gallery needs JavaScript."),
        element("div", id="examples"),
        element("script", data, type="application/json", id="gallery-data"),
    ]


def _settings(run: Run) -> list[Element]:
    content = [element("pre", str(run.config["command"]))] if run.config.get("command") else []
    for key in ("settings", "data", "backbone", "versions"):
        if isinstance(values := run.config.get(key), dict):
            rows = [[name, str(value)] for name, value in values.items()]
            table = to_html(Table("", ["name", "value"], rows, text_columns=2))
            content.append(element("details", element("summary", key.capitalize()), table))
    return content
