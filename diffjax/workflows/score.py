"""Scoring any system's captions, without a model or images."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffjax.datasets.caption_sources import (
    caption_source,
    is_in_split_tables,
    read_as_for_training,
)
from diffjax.files.captions.matching import read_matched
from diffjax.metrics.changes import follows_clevr_grammar
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.metrics.text import choose_metrics
from diffjax.records import Pair
from diffjax.reports.results import Scores


def score(
    predictions: Any,
    references: Any,
    metrics: str | Sequence[str] | None = None,
    *,
    spice_jars: str | os.PathLike[str] | None = None,
    only_predicted: bool = False,
    by_order: bool = False,
    by_file_name: bool = False,
    columns: str = "",
    encoding: str = "",
    facts: str | Sequence[str] = "",
) -> Scores:
    """Scores on the x1 scale, with their intervals; docs/scoring.md lists the keys.

    Each source is a JSON, JSON Lines, CSV, .xlsx, Parquet or Arrow file, a mapping from id to
    caption or captions, COCO's structure in memory, or any `data` that `train` takes. `metrics`
    chooses among bleu, rouge, cider, meteor and spice, and is all but spice by default.
    `spice_jars` replaces the folder of `diffjax download spice`.

    `only_predicted` leaves out references that have no prediction. `by_order` matches captions
    without ids by their order, and `by_file_name` matches paths whatever their folders. `columns`
    names a table's columns, as in "id:name,prediction:output,reference:truth". `encoding` replaces
    the detected one. `facts` names columns of the references, as in "kind,place", that hold the
    phrases of a true caption.
    """
    chosen = choose_metrics(metrics)
    if is_in_split_tables(references):  # whose ids depend on each other
        columns, references = read_as_for_training(references, columns, encoding, facts)
    said = caption_source(predictions)
    truth = said if references is predictions else caption_source(references)
    matched = read_matched(
        said,
        truth,
        only_predicted=only_predicted,
        by_order=by_order,
        by_file_name=by_file_name,
        columns=columns,
        encoding=encoding,
        facts=facts,
    )
    unused = Path()  # no score here looks at an image
    pairs = [
        Pair(id_, unused, unused, captions, change=matched.changes.get(id_))
        for id_, captions in zip(matched.ids, matched.references, strict=True)
    ]
    is_clevr = follows_clevr_grammar([caption for pair in pairs for caption in pair.captions])
    summary = evaluate_captions(
        pairs,
        matched.predictions,
        grammar="clevr" if is_clevr else None,
        metrics=chosen,
        facts=matched.facts,
        spice_jars=Path(spice_jars).expanduser().absolute() if spice_jars else None,
    ).summary
    return Scores(summary | {"warnings": matched.warnings + summary["warnings"]})
