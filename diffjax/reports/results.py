"""The dictionaries that `train`, `evaluate` and `score` return; tables in a notebook."""

from collections.abc import Mapping
from typing import Any

from diffjax.metrics.summary import baseline_of, label, score_keys
from diffjax.reports.tables import PLAIN, Cell, Table, score_cell
from diffjax.templates import render

_HEADLINE = ("facts", "bleu4", "cider", "detection")


class _Readable(dict[str, Any]):
    def __str__(self) -> str:
        """All of it, as for any dictionary."""
        return repr(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        return {k: v.to_dict() if isinstance(v, _Readable) else v for k, v in self.items()}


class Scores(_Readable):
    """The summary of one set of captions; docs/scoring.md lists the keys."""

    def __repr__(self) -> str:
        shown = [f"pairs={self.get('pairs')}"]
        shown += [f"{key}={self[key]:.3f}" for key in _HEADLINE if self.get(key) is not None]
        shown += [f"warnings={len(self['warnings'])}"] if self.get("warnings") else []
        return f"Scores({', '.join(shown)})"

    def _repr_html_(self) -> str:
        return _html({"score": self})


class Results(_Readable):
    """Scores by split and, from `train`, the effort under "run"."""

    def __init__(self, results: Mapping[str, Any]):
        super().__init__({k: v if k == "run" else Scores(v) for k, v in results.items()})

    def _splits(self) -> dict[str, Scores]:
        return {name: scores for name, scores in self.items() if isinstance(scores, Scores)}

    def __repr__(self) -> str:
        return f"Results({', '.join(f'{k}={v!r}' for k, v in self._splits().items())})"

    def _repr_html_(self) -> str:
        return _html(self._splits())


def _html(summaries: Mapping[str, Scores]) -> str:
    columns: list[tuple[str, Mapping[str, Any]]] = []
    notes = [f"{PLAIN.note} Small figures are 95% bootstrap intervals."]
    for name, summary in summaries.items():
        columns.append((name, summary))
        columns += [("constant", baseline)] if (baseline := baseline_of(summary)) else []
        remarks = filter(None, [summary.get("provenance"), summary.get("verdict")])
        start = f"{name}: " if len(summaries) > 1 else ""
        notes += [start + remark for remark in (*remarks, *summary.get("warnings", ()))]
    rows: list[list[Cell | str]] = [
        [label(key), *(score_cell(scores, key) for _, scores in columns)]
        for key in score_keys(summaries.values())
    ]
    rows.append(["pairs", *(str(scores.get("pairs", "")) for _, scores in columns)])
    table = Table("", ["", *(name for name, _ in columns)], rows, notes)
    return render("notebook.html", table=table)
