"""Several runs side by side, and whether each differs from the first by more than noise."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from diffjax.errors import DiffjaxError
from diffjax.metrics.comparison import Difference, compare
from diffjax.metrics.summary import LABELS
from diffjax.reports.curves import curves
from diffjax.reports.markup import SIGNATURE, render_page, section
from diffjax.reports.runs import Run
from diffjax.reports.tables import (
    SCALE_NOTE,
    Cell,
    Table,
    score_cell,
    score_keys,
    to_html,
    to_latex,
    to_markdown,
)

_MINOR_KEYS = ("bleu1", "bleu2", "bleu3")  # left to each run's own report, to keep tables narrow
_NOISE_NOTE = (
    "Each difference has its 95% paired bootstrap interval, and is more than noise where that "
    "leaves out 0. Noise here is the choice of pairs only: another training seed may differ by "
    "more, and about one in twenty differences between equal systems passes by chance."
)

Runs = Mapping[str, Run]  # by display name; the first is the baseline


def comparison_files(runs: Sequence[Run]) -> dict[str, str]:
    """The text of the page and of its tables, by file suffix."""
    named = dict(zip(_distinct_names(runs), runs, strict=True))
    splits = dict.fromkeys(split for run in runs for split in run.summaries)
    scores = [_score_table(_having(named, split), split) for split in splits]
    differences = [
        _difference_table(having, split)
        for split in splits
        if len(having := _having(named, split)) > 1
    ]
    parts = {
        "Scores": list(map(to_html, scores)),
        "Differences": list(map(to_html, differences)),
        "Training": curves({name: run.log() for name, run in named.items()}),
        "Settings that differ": list(map(to_html, _settings_tables(named))),
    }
    sections = (section(title, *content) for title, content in parts.items() if content)
    tables = [*scores, *differences]
    needs = r"Needs \usepackage{booktabs,adjustbox}"
    return {
        ".html": render_page(f"{len(runs)} runs compared", *sections),
        ".md": "\n".join([f"<!-- {SIGNATURE} -->\n", *map(to_markdown, tables)]),
        ".tex": "\n".join([f"% {SIGNATURE}. {needs}\n", *map(to_latex, tables)]),
    }


def _distinct_names(runs: Sequence[Run]) -> list[str]:
    """The shortest ends of the folders' paths that tell them apart."""
    paths = [run.folder.resolve().parts for run in runs]
    for length in range(1, max(map(len, paths)) + 1):
        names = [Path(*parts[-length:]).as_posix() for parts in paths]
        if len(set(names)) == len(names):
            break
    return names


def _having(runs: Runs, split: str) -> Runs:
    return {name: run for name, run in runs.items() if split in run.summaries}


def _keys(runs: Runs, split: str) -> list[str]:
    summaries = [run.summaries[split] for run in runs.values()]
    return [
        key
        for key in score_keys(summaries)
        if key not in _MINOR_KEYS and any(summary.get(key) is not None for summary in summaries)
    ]


def _score_table(runs: Runs, split: str) -> Table:
    keys = _keys(runs, split)
    rows: list[list[Cell | str]] = []
    floors: dict[tuple[Cell, ...], list[str]] = {}
    sources: dict[str, list[str]] = {}
    for name, run in runs.items():
        summary = run.summaries[split]
        model = str(run.settings.get("model", ""))
        rows.append([name, model, run.augmentation, *(score_cell(summary, key) for key in keys)])
        if constant := summary.get("constant"):
            floors.setdefault(tuple(score_cell(constant, key) for key in keys), []).append(name)
        source = f"{run.dataset}, {summary['pairs']:,} pairs. {run.provenance(split)}"
        sources.setdefault(source.strip(), []).append(name)
    for cells, names in floors.items():
        whose = "" if len(names) == len(runs) else f"for {', '.join(names)}"
        rows.append([Cell("constant caption", whose), "", "", *cells])
    notes = [f"{SCALE_NOTE} Each has its 95% bootstrap interval."]
    if len(sources) == 1:
        notes.append(f"Data: {next(iter(sources))}")
    else:
        notes.append("These runs were not all scored on the same data.")
        notes += [f"Data of {', '.join(names)}: {source}" for source, names in sources.items()]
    if len({run.summaries[split].get("tokenizer") for run in runs.values()}) > 1:
        notes.append("These runs were not all scored with the same tokenizer.")
    header = ["run", "model", "augmentation", *(LABELS[key] for key in keys)]
    return Table(f"Scores on {split}", header, rows, notes, text_columns=3)


def _difference_table(runs: Runs, split: str) -> Table:
    (baseline_name, baseline), *others = runs.items()
    keys = _keys(runs, split)
    rows: list[list[Cell | str]] = []
    notes = [_NOISE_NOTE, f"Augmentation was {baseline.augmentation} for {baseline_name}."]
    for name, run in others:
        try:
            differences = compare(run.statistics(split), baseline.statistics(split))
        except DiffjaxError as error:
            differences = {}
            notes.append(f"{name} cannot be compared with {baseline_name}. {error}")
        rows.append([name, run.augmentation, *(_difference(differences.get(k)) for k in keys)])
    header = ["run", "augmentation", *(LABELS[key] for key in keys)]
    return Table(f"Each run minus {baseline_name}, on {split}", header, rows, notes, text_columns=2)


def _difference(found: Difference | None) -> Cell:
    if found is None:
        return Cell("–")
    verdict = "more than noise" if found.significant else "within noise"
    detail = f"{found.low:+.3f} to {found.high:+.3f}, {verdict}"
    return Cell(f"{found.difference:+.3f}", detail, strong=found.significant)


def _settings_tables(runs: Runs) -> list[Table]:
    rows = []
    for key in dict.fromkeys(key for run in runs.values() for key in run.settings):
        values = [run.settings.get(key, "–") for run in runs.values()]
        if len(set(map(json.dumps, values))) > 1:
            rows.append([key, *map(str, values)])
    return [Table("", ["", *runs], rows, text_columns=len(runs) + 1)] if rows else []
