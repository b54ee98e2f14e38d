"""Scoring any system's captions, without a model or images."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffjax.files.captions.matching import read_matched
from diffjax.files.captions.sources import CaptionSource
from diffjax.metrics.changes import follows_clevr_grammar
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.metrics.text import choose_metrics
from diffjax.records import Pair


def score(
    predictions: CaptionSource,
    references: CaptionSource,
    metrics: str | Sequence[str] | None = None,
    *,
    spice_jars: str | os.PathLike[str] | None = None,
    only_predicted: bool = False,
    by_order: bool = False,
    columns: str = "",
    encoding: str = "",
    facts: str | Sequence[str] = "",
) -> dict[str, Any]:
    """Scores on the x1 scale, with their intervals; docs/scoring.md lists the keys.

    Each source is a JSON, JSON Lines, CSV or .xlsx file, a mapping from id to caption or captions,
    or COCO's structure in memory. `metrics` chooses among bleu, rouge, cider, meteor and spice, and
    is all but spice by default. `spice_jars` replaces the folder of `diffjax download spice`.

    `only_predicted` leaves out references that have no prediction. `by_order` matches captions
    without ids by their order. `columns` names a table's columns, as in
    "id:name,prediction:output,reference:truth". `encoding` replaces the detected one. `facts` names
    columns of the references, as in "kind,place", that hold the phrases of a true caption.
    """
    chosen = choose_metrics(metrics)
    matched = read_matched(
        predictions,
        references,
        only_predicted=only_predicted,
        by_order=by_order,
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
    return summary | {"warnings": matched.warnings + summary["warnings"]}
