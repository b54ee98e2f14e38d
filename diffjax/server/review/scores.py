"""What the page says of training: whether there are enough pairs, and how a model did."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffjax.datasets.image_columns import SIDES
from diffjax.metrics.summary import baseline_of, intervals_of
from diffjax.reports.run_page import opening_of
from diffjax.reports.scored_run import read_run
from diffjax.runs import RunFolder, names
from diffjax.server.review.label import Label

FEWEST_PAIRS = 20  # which leaves two each for validation and the test
_ENOUGH_PAIRS, _FEWEST_OF_A_KIND = 100, 5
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


def scores_of(run: RunFolder, table: Path) -> dict[str, Any]:
    scored = read_run(run.path)
    test = scored.summaries["test"]
    constant = baseline_of(test)
    rows = [
        {"name": name, "meaning": meaning, "model": test[key], "constant": constant.get(key)}
        | {"interval": intervals_of(test).get(key)}
        for key, (name, meaning) in _SHOWN.items()
        if test.get(key) is not None
    ]
    return {
        "number": run.path.name,
        "pairs": run.recorded("data", "pairs"),
        "opening": opening_of(scored, scored.gallery()),
        "rows": rows,
        "constant": constant.get("caption", ""),
        "commands": _commands(run, table),
    }


def _commands(run: RunFolder, table: Path) -> dict[str, str]:
    """They work in any folder, in a terminal without this environment, and beside this server."""
    script = shutil.which("diffjax", path=Path(sys.executable).parent)
    program, workdir = (
        [script] if script else [sys.executable, "-m", "diffjax"],
        f"--workdir={run.path}",
    )
    images = [str(x) for side in SIDES for x in run.path.glob(f"{names.EXAMPLES}/{side}.*")]
    output = table.with_name(f"{table.stem}-model-{run.path.name}")
    commands = {
        "Caption two images": ["caption", workdir, *images],
        "Write a folder to share, without your images": ["export", workdir, f"--output={output}"],
        "Serve it over HTTP, on a free port": ["serve", workdir, "--port=0"],
    }
    return {title: _typed([*program, *words]) for title, words in commands.items()}


def _typed(words: list[str]) -> str:
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(
        ["&", *("'{}'".format(word.replace("'", "''")) for word in words)]
    )  # PowerShell
