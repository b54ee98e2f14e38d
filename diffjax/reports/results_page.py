"""Refills the tables of a Markdown page from run folders.

A table stands between `<!-- table: SCORE ... -->` and `<!-- end -->`. Its first two columns are
written by hand: a label, and the run folders (comma-separated) whose mean fills the row.
"""

import json
import logging
import re
import statistics
from pathlib import Path
from typing import Any

from diffjax.errors import RunError
from diffjax.metrics.summary import LABELS

logger = logging.getLogger(__name__)

_TABLE = re.compile(r"(<!-- table: (?P<keys>[^>]*?) -->\n)(?P<body>.*?)(<!-- end -->)", re.DOTALL)
_RELABELLED = "relabelled_"
_FLOOR = "best constant caption"


def _read(folder: Path, name: str) -> Any:
    try:
        return json.loads((folder / name).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise RunError(
            f"Cannot read {folder / name}. Train that run first, or point --runs at the runs."
        ) from error


def _score(results: Any, key: str, constant: bool = False) -> float | None:
    summary = results.get("test_relabelled" if key.startswith(_RELABELLED) else "test", {})
    return (summary.get("constant", {}) if constant else summary).get(key.removeprefix(_RELABELLED))


def _cell(values: list[float | None]) -> str:
    numbers = [value for value in values if value is not None]
    return f"{statistics.mean(numbers):.3f}" if len(numbers) == len(values) else ""


def _row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |\n"


def _table(body: str, keys: list[str], runs: Path) -> str:
    headings = [
        "relabelled " * key.startswith(_RELABELLED) + LABELS[key.removeprefix(_RELABELLED)]
        for key in keys
    ]
    text = _row(["", "Run", "Augmented", "Steps", "Minutes", *headings])
    text += _row(["---"] * (5 + len(keys)))
    results: list[Any] = []
    for line in body.splitlines()[2:]:
        label, names = (cell.strip() for cell in line.split("|")[1:3])
        if label == _FLOOR:
            continue
        folders = [runs / name.strip() for name in names.split(",")]
        results = [_read(folder, "results.json") for folder in folders]
        augmented = "yes" if _read(folders[0], "config.json")["settings"]["augment"] else "no"
        minutes = statistics.mean(result["run"]["train_seconds"] for result in results) / 60
        facts = [label, names, augmented, f"{results[0]['run']['steps']:,}", f"{minutes:.1f}"]
        text += _row(facts + [_cell([_score(r, key) for r in results]) for key in keys])
    floor = [_cell([_score(results[0], key, constant=True)]) for key in keys] if results else []
    return text + _row([_FLOOR, "", "", "", "", *floor])


def refill(page: str, runs: Path) -> str:
    """A filled table stays as it is if one of its runs is missing, unless that is so for all."""
    missing: list[RunError] = []

    def refilled(table: re.Match[str]) -> str:
        try:
            return table[1] + _table(table["body"], table["keys"].split(), runs) + table[4]
        except RunError as error:
            if _FLOOR not in table["body"]:
                raise
            missing.append(error)
            return table[0]

    page, tables = _TABLE.subn(refilled, page)
    if missing and len(missing) == tables:
        raise missing[0]
    for error in missing:
        logger.warning("One table is left as it was. %s", error)
    return page
