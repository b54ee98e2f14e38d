"""Several runs side by side, and whether each differs from the first by more than noise."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from diffjax.errors import DiffjaxError
from diffjax.metrics.comparison import FEWEST_GROUPS, Difference, compare
from diffjax.metrics.facts import is_fact_score
from diffjax.metrics.summary import baseline_of, label
from diffjax.reports.curves import charts_of
from diffjax.reports.outside import OutsideSystem, side_by_side
from diffjax.reports.scored_run import Run
from diffjax.reports.seeds import seed_groups, seed_table
from diffjax.reports.tables import (
    PLAIN,
    Cell,
    Scale,
    Table,
    score_cell,
    score_groups,
    to_latex,
    to_markdown,
)
from diffjax.templates import SIGNATURE, render

_NOISE_NOTE = (
    "A difference is more than noise where its 95% paired bootstrap interval leaves out 0, given "
    f"at least {FEWEST_GROUPS} independent pairs or sequences. Noise here is the choice of pairs "
    "only: another training seed may differ by more, and about one in twenty differences between "
    "equal systems passes by chance."
)

Runs = Mapping[str, Run]  # by display name; the first is the baseline


def comparison_files(runs: Sequence[Run], scale: Scale = PLAIN) -> dict[str, str]:
    """The text of the page and of its tables, by file suffix."""
    named = dict(zip(_distinct_names(runs), runs, strict=True))
    splits = dict.fromkeys(split for run in runs for split in run.summaries)
    over_seeds, scores, differences = [], [], []
    for split in splits:
        having = {name: run for name, run in named.items() if split in run.summaries}
        groups = score_groups([run.summaries[split] for run in having.values()])
        scores += [_score_table(having, split, *group, scale) for group in groups.items()]
        if len(settings := seed_groups(having)) < len(having):
            over_seeds += [seed_table(settings, split, *group, scale) for group in groups.items()]
        if len(having) > 1:
            differences += _difference_tables(having, split, groups, scale)
    trained = {name: run for name, run in named.items() if not isinstance(run, OutsideSystem)}
    page = render(
        "comparison.html",
        count=len(runs),
        over_seeds=over_seeds,
        scores=scores,
        differences=differences,
        side_by_side=side_by_side(named) if len(trained) < len(named) else None,
        trained=list(trained),
        charts=charts_of([run.files.log() for run in trained.values()]),
        settings=_settings_tables(trained),
    )
    tables = [*over_seeds, *scores, *differences]
    needs = r"Needs \usepackage{booktabs,adjustbox}"
    return {
        ".html": page,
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


def _score_table(runs: Runs, split: str, title: str, keys: list[str], scale: Scale) -> Table:
    rows: list[list[Cell | str]] = []
    baselines: dict[tuple[Cell, ...], list[str]] = {}
    sources: dict[str, list[str]] = {}
    for name, run in runs.items():
        summary = run.summaries[split]
        cells = (score_cell(summary, key, scale=scale) for key in keys)
        rows.append([name, str(run.settings.get("model", "")), run.augmentation, *cells])
        if constant := baseline_of(summary):
            cells = (score_cell(constant, key, scale=scale) for key in keys)
            baselines.setdefault(tuple(cells), []).append(name)
        source = f"{run.dataset}, {summary['pairs']:,} pairs. {run.provenance(split)}"
        sources.setdefault(source.strip(), []).append(name)
    for scores, names in baselines.items():
        whose = "" if len(names) == len(runs) else f"for {', '.join(names)}"
        rows.append([Cell("constant caption", whose), "", "", *scores])
    notes = [f"{scale.note} Each has its 95% bootstrap interval."]
    if len(sources) == 1:
        notes.append(f"Data: {next(iter(sources))}")
    else:
        notes.append("These runs were not all scored on the same data.")
        notes += [f"Data of {', '.join(names)}: {source}" for source, names in sources.items()]
    if len({run.summaries[split].get("tokenizer") for run in runs.values()}) > 1:
        notes.append("These runs were not all scored with the same tokenizer.")
    columns = {frozenset(filter(is_fact_score, run.summaries[split])) for run in runs.values()}
    if "facts" in keys and len(columns) > 1:
        notes.append("These runs were not all checked against the same fact columns.")
    for name, run in runs.items():
        if isinstance(run, OutsideSystem):
            notes += [f"{name}: {warning}" for warning in run.warnings]
    header = ["run", "model", "augmentation", *(label(key) for key in keys)]
    return Table(f"{title} on {split}", header, rows, notes, text_columns=3)


def _difference_tables(
    runs: Runs, split: str, groups: Mapping[str, list[str]], scale: Scale
) -> list[Table]:
    (baseline_name, baseline), *others = runs.items()
    notes = [f"{_NOISE_NOTE} Augmentation was {baseline.augmentation} for {baseline_name}."]
    found: dict[str, dict[str, Difference]] = {}
    for name, run in others:
        try:
            found[name] = compare(run.statistics(split), baseline.statistics(split))
        except DiffjaxError as error:
            found[name] = {}
            notes.append(f"{name} cannot be compared with {baseline_name}. {error}")
    tables = []
    for title, keys in groups.items():
        if all(own and own.keys().isdisjoint(keys) for own in found.values()):
            continue  # such as the confidence, which an outside system's file lacks
        rows: list[list[Cell | str]] = [
            [name, run.augmentation, *(_difference(found[name].get(key), scale) for key in keys)]
            for name, run in others
        ]
        heading = f"{title} on {split}, minus those of {baseline_name}"
        header = ["run", "augmentation", *map(label, keys)]
        tables.append(Table(heading, header, rows, notes, text_columns=2))
    return tables


def _difference(found: Difference | None, scale: Scale) -> Cell:
    if found is None:
        return Cell("–")
    verdict = "more than noise" if found.significant else "within noise"
    detail = f"{scale(found.low, '+')} to {scale(found.high, '+')}, {verdict}"
    return Cell(scale(found.difference, "+"), detail, strong=found.significant)


def _settings_tables(runs: Runs) -> list[Table]:
    rows = []
    for key in dict.fromkeys(key for run in runs.values() for key in run.settings):
        values = [run.settings.get(key, "–") for run in runs.values()]
        if len(set(map(json.dumps, values))) > 1:
            rows.append([key, *map(str, values)])
    return [Table("", ["", *runs], rows, text_columns=len(runs) + 1)] if rows else []
