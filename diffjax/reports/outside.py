"""Another system's predictions, scored as a run's own were, and shown beside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from diffjax.datasets.caption_sources import caption_source
from diffjax.datasets.config import DataConfig
from diffjax.errors import RunError
from diffjax.files.captions.matching import read_matched
from diffjax.metrics.evaluation import PAIRS_THAT_TEACH_WORDING, evaluate_captions
from diffjax.metrics.text import KEYS_OF_METRIC
from diffjax.records import Dataset
from diffjax.reports.scored_run import Run
from diffjax.reports.tables import Cell, Table
from diffjax.runs import RunFolder, names
from diffjax.runs.folder import EVALUATE_AGAIN


@dataclass(frozen=True)
class OutsideSystem(Run):
    """Its `folder` is the file of its predictions."""

    captions: dict[str, str]
    scored: dict[str, Any]  # the statistics of the test split
    warnings: list[str]  # that do not hold for the run too

    @property
    def augmentation(self) -> str:
        return "unknown"

    def statistics(self, split: str) -> dict[str, Any]:
        return self.scored


def score_outside(
    path: Path, run: Run, dataset: Dataset, config: DataConfig, **reading: Any
) -> OutsideSystem:
    """On the run's test pairs, with its metrics. `reading` is as in `read_matched`."""
    pairs, own = dataset.splits["test"], run.summaries["test"]
    matched = read_matched(path, caption_source(pairs), only_referenced=True, **reading)
    captions = dict(zip(matched.ids, matched.predictions, strict=True))
    metrics = [name for name, keys in KEYS_OF_METRIC.items() if own.get(keys[0]) is not None]
    jars = run.settings.get("spice_jars")
    evaluation = evaluate_captions(
        pairs,
        [captions[pair.id.strip()] for pair in pairs],
        grammar=dataset.grammar,
        metrics=metrics,
        use_java=own.get("tokenizer") == "java" or not {"meteor", "spice"}.isdisjoint(metrics),
        spice_jars=Path(jars).expanduser() if jars else None,
        task_metrics=config.metrics,
        training=dataset.splits["train"][:PAIRS_THAT_TEACH_WORDING],
        facts=dataset.facts,
    )
    scored, stored = evaluation.statistics, run.statistics("test")
    if stored.get("references", scored["references"]) != scored["references"]:
        raise RunError(
            f"The data's test pairs are not those that {run.folder} was scored on. Give the run's "
            "own data with --data."
        )
    summary = evaluation.summary | {k: own[k] for k in ("constant", "constant_changed") if k in own}
    summary |= {"provenance": run.provenance("test")}
    warnings = matched.warnings + [
        w for w in summary["warnings"] if w not in own.get("warnings", ())
    ]
    about = {"settings": {"model": "outside"}, "data": {"name": run.dataset}}
    return OutsideSystem(RunFolder(path), about, {"test": summary}, {}, captions, scored, warnings)


class SideBySide(NamedTuple):
    run: str  # whose gallery it is
    examples: list[tuple[dict[str, Any], Table]]


def side_by_side(runs: Mapping[str, Run]) -> SideBySide:
    """The gallery of the first run, with every system's caption."""
    first = next(name for name, run in runs.items() if not isinstance(run, OutsideSystem))
    said = {name: _captions(run) for name, run in runs.items()}
    examples = []
    for example in runs[first].gallery():
        # Only a gallery keeps the verdict beside the sentence.
        remarks = {first: " · ".join(example.get("facts", ()))}
        rows: list[list[Cell | str]] = [
            [name, Cell(own.get(example["id"], "–") or "(empty caption)", remarks.get(name, ""))]
            for name, own in said.items()
        ]
        rows += [["reference", text] for text in example["references"]]
        examples.append((example, Table("", ["from", "caption"], rows, text_columns=2)))
    return SideBySide(first, examples)


def _captions(run: Run) -> dict[str, str]:
    if isinstance(run, OutsideSystem):
        return run.captions
    name = names.of_split(names.PREDICTIONS, "test")
    rows = run.files.read_json(name, list, EVALUATE_AGAIN) if run.files.has(name) else []
    return {row["image_id"]: row["caption"] for row in rows}
