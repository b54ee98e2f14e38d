"""Refills the tables of a Markdown page from run folders.

A table stands between `<!-- table: COLUMN ... -->` and `<!-- end -->`. Its first two columns are
written by hand: a label, and the runs whose mean fills the row. A run is a folder, or the name
that the folders `NAME-seed0`, `NAME-seed1`... share. A COLUMN is a test score, `TEST_SCORE` for
an extra test such as `relabelled_target`, or one of `_FACTS`.
"""

import logging
import re
import statistics
from collections.abc import Callable
from pathlib import Path

from diffjax.errors import RunError
from diffjax.metrics.summary import baseline_of, label
from diffjax.reports.scored_run import Run, read_run
from diffjax.reports.tables import PLAIN

logger = logging.getLogger(__name__)

_TABLE = re.compile(r"(<!-- table: (?P<keys>[^>]*?) -->\n)(?P<body>.*?)(<!-- end -->)", re.DOTALL)
_BASELINE = "best constant caption"


def _mean(runs: list[Run], value: Callable[[Run], float]) -> float:
    return statistics.mean(map(value, runs))


_FACTS: dict[str, Callable[[list[Run]], str]] = {
    "seeds": lambda runs: str(len(runs)),
    "augmented": lambda runs: "yes" if runs[0].augmentation == "on" else "no",
    "steps": lambda runs: f"{runs[0].effort['steps']:,}",
    "minutes": lambda runs: f"{_mean(runs, lambda run: run.effort['train_seconds']) / 60:.1f}",
    "distinct": lambda runs: (
        f"{_mean(runs, lambda r: r.summaries['test']['distinct_captions']):.0f}"
    ),
}


def _runs(root: Path, names: str) -> list[Run]:
    folders = []
    for name in (name.strip(" `") for name in names.split(",")):
        folders += sorted(root.glob(f"{name}-seed*[0-9]")) or [root / name]
    return list(map(read_run, folders))


def _score(run: Run, key: str, of_baseline: bool = False) -> float | None:
    test, _, rest = key.partition("_")
    split, key = (f"test_{test}", rest) if f"test_{test}" in run.summaries else ("test", key)
    summary = run.summaries.get(split, {})
    return (baseline_of(summary) if of_baseline else summary).get(key)


def _cell(scores: list[float | None]) -> str:
    known = [score for score in scores if score is not None]
    return PLAIN.spread(known) if scores and len(known) == len(scores) else ""


def _row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |\n"


def _table(body: str, keys: list[str], root: Path) -> str:
    headings = [key.capitalize() if key in _FACTS else label(key) for key in keys]
    text = _row(["", "Run", *headings]) + _row(["---"] * (2 + len(keys)))
    first: list[Run] = []
    for line in body.splitlines()[2:]:
        title, names = (cell.strip() for cell in line.split("|")[1:3])
        if title == _BASELINE:
            continue
        if not names:  # quoted from elsewhere
            text += line + "\n"
            continue
        runs = _runs(root, names)
        first = first or runs[:1]
        cells = (
            _FACTS[key](runs) if key in _FACTS else _cell([_score(run, key) for run in runs])
            for key in keys
        )
        text += _row([title, names, *cells])
    baseline = (_cell([_score(run, key, of_baseline=True) for run in first]) for key in keys)
    return text + _row([_BASELINE, "", *baseline])


def refill(page: str, runs: Path) -> str:
    """A filled table stays as it is if one of its runs is missing, unless that is so for all."""
    missing: list[RunError] = []

    def refilled(table: re.Match[str]) -> str:
        try:
            return table[1] + _table(table["body"], table["keys"].split(), runs) + table[4]
        except RunError as error:
            if _BASELINE not in table["body"]:
                raise
            missing.append(error)
            return table[0]

    page, tables = _TABLE.subn(refilled, page)
    if missing and len(missing) == tables:
        raise missing[0]
    for error in missing:
        logger.warning("One table is left as it was. %s", error)
    return page
