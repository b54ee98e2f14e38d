"""Every score that applies to a set of captions, with intervals and breakdowns."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from diffjax.errors import DataError
from diffjax.metrics.changes import (
    change_reader,
    clevr_counts,
    confusion_matrix,
    denial_warnings,
    detection_counts,
    true_type,
)
from diffjax.metrics.cider import CiderReferences, prepared_references
from diffjax.metrics.commonest_phrase import commonest_phrase
from diffjax.metrics.confidence import confidence_auc, confidence_counts
from diffjax.metrics.facts import FactCheck, WrongFacts
from diffjax.metrics.outcome import faults_of, outcome_of
from diffjax.metrics.pointing import pointing_counts
from diffjax.metrics.statistics import Counts, interval, mean_counts, resampled_scores, scores_of
from diffjax.metrics.text import DEFAULT_METRICS, score_text
from diffjax.records import CHANGE_TYPES, Caption, Facts, Pair
from diffjax.text.tokenizer import scoring_tokens

PAIRS_THAT_TEACH_WORDING = 5000  # of the training split
_OF_THE_WHOLE_SET = (
    "changed_cider",
    "missed_changes",
    "false_alarms",
    "confident_cider",
    "doubtful_cider",
    "brier",
    "unfamiliar",
    "region_iou",
    "pixel_iou",
    "outlines_per_thing",
    "commonest_phrase_share",
)


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, Any]  # ready for JSON; docs/scoring.md lists the keys
    statistics: dict[str, Any]  # ready for JSON; all that `comparison.compare` needs
    faults: list[str]  # one for each pair; see `outcome`
    wrong_facts: list[WrongFacts] = field(default_factory=list)  # likewise


def cider_of(pairs: Sequence[Pair], captions: Sequence[str]) -> float:
    """CIDEr alone, without Java, and quick when asked about the same pairs again."""
    return sum(_cider_by_pair(pairs, captions)) / max(len(pairs), 1)


def evaluate_captions(
    pairs: Sequence[Pair],
    captions: Sequence[str],
    *,
    grammar: str | None = None,
    metrics: Collection[str] = DEFAULT_METRICS,
    attention: Sequence[np.ndarray] | None = None,
    use_java: bool = True,
    spice_jars: Path | None = None,
    task_metrics: Callable[[Pair, str], Mapping[str, float]] | None = None,
    decisive: Collection[str] = (),
    training: Sequence[Pair] = (),
    findings: Sequence[Caption] = (),
    against_masks: Counts | None = None,
    facts: Facts | None = None,
) -> Evaluation:
    """Scores one caption a pair. `attention` is one [2, height, width] map a pair.

    `task_metrics` are a data set's own, of which the `decisive` ones mark mistakes. `training`
    pairs teach more ways to say that nothing changed. `findings` hold each caption's confidence
    and the like, and `against_masks` the regions' counts. `facts` are those of the whole
    table, whose phrases make each column's vocabulary.
    """
    if not pairs or len(pairs) != len(captions):
        raise DataError(
            f"Cannot score {len(captions)} captions against {len(pairs)} pairs; "
            "give at least one pair, and one caption for each."
        )
    text = score_text(captions, [pair.captions for pair in pairs], metrics, use_java, spice_jars)
    types = [true_type(pair, grammar) for pair in pairs]
    counts = dict(text.counts)
    unchanged = [kind == "no_change" for kind in types]
    reader = change_reader([*pairs, *training], grammar)
    if any(unchanged) and not all(unchanged):
        if "cider" in counts:
            counts["changed_cider"] = _own_set_cider(pairs, captions, np.logical_not(unchanged))
        counts |= detection_counts(captions, unchanged, reader.denies_change)
    if task_metrics is not None:
        rows = list(map(task_metrics, pairs, captions))
        for key in dict.fromkeys(key for row in rows for key in row):
            counts[key] = mean_counts([row.get(key) for row in rows])
    if grammar == "clevr":
        counts |= clevr_counts(pairs, captions, types)
    if attention is not None:
        counts |= pointing_counts(pairs, attention)
    if findings:
        counts |= confidence_counts(
            findings, unchanged, counts.get("changed_cider", counts.get("cider"))
        )
    counts |= against_masks or {}
    checked = FactCheck(facts or {}, pairs, captions, unchanged)
    references = (caption for pair in pairs for caption in pair.captions)
    worded = captions if metrics else ()  # Without text metrics, wording is not judged.
    phrase_counts, phrase = commonest_phrase(worded, references, reader.denies_change)
    counts |= checked.counts() | phrase_counts
    # A mean over no pairs, such as landmark colour where no caption gives one, does not apply.
    counts = {name: table for name, table in counts.items() if name in text.counts or table.any()}

    groups = _number_groups(pairs)
    said = np.array([" ".join(scoring_tokens(caption)) for caption in captions], dtype=object)
    doubts = denial_warnings(pairs, captions, unchanged, reader.denies_change)
    summary = _summarize(counts, said, np.full(len(pairs), True)) | {
        **dict.fromkeys(text.not_computed),
        "tokenizer": text.tokenizer,
        "not_computed": text.not_computed,
        "warnings": text.warnings + _repetition_warnings(said) + checked.warnings() + doubts,
        "intervals": _intervals(counts, groups),
        **_breakdowns(pairs, captions, counts, said, np.array(types)),
    }
    if "type" in counts:
        summary["confusion"] = confusion_matrix(captions, types)
    if phrase:
        summary["commonest_phrase"] = phrase
    if any(right is not None for right in checked.right):
        summary["facts_details"] = checked.details()
    if findings and (auc := confidence_auc(findings, checked.right)) is not None:
        summary["confidence_auc"] = auc
    statistics = {
        "ids": [pair.id for pair in pairs],
        "groups": groups,
        "references": _fingerprint(pairs),
        "facts": checked.fingerprints(),
        "counts": {name: table.round(8).tolist() for name, table in counts.items()},
    }
    checks = {key: counts[key] for key in (*decisive, "type") if key in counts}
    denials = list(map(reader.denies_change, captions))
    faults = faults_of(pairs, captions, unchanged, denials, checked, checks, bool(metrics))
    summary |= {"groups": max(groups) + 1, "outcome": outcome_of(faults)}
    return Evaluation(summary, statistics, faults, checked.wrong)


def _cider_by_pair(pairs: Sequence[Pair], captions: Sequence[str]) -> list[float]:
    return prepared_references(tuple(tuple(pair.captions) for pair in pairs)).score(captions)


def _own_set_cider(pairs: Sequence[Pair], captions: Sequence[str], rows: np.ndarray) -> np.ndarray:
    """The counts of the chosen pairs' CIDEr, with word frequencies from those pairs alone."""
    chosen = np.flatnonzero(rows).tolist()
    references = CiderReferences([pairs[i].captions for i in chosen])
    counts = np.zeros((len(pairs), 2))
    counts[chosen] = mean_counts(references.score([captions[i] for i in chosen]))
    return counts


def _number_groups(pairs: Sequence[Pair]) -> list[int]:
    """Numbered in sorted order, so that intervals do not depend on the order of the pairs."""
    names = [("pair", p.id) if p.group is None else ("group", p.group) for p in pairs]
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return [numbers[name] for name in names]


def _fingerprint(pairs: Sequence[Pair]) -> str:
    references = sorted((pair.id, sorted(pair.captions)) for pair in pairs)
    return hashlib.sha256(json.dumps(references).encode()).hexdigest()


def _summarize(counts: Counts, said: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    sizes = {"pairs": int(rows.sum()), "distinct_captions": len(set(said[rows]))}
    return {**scores_of(counts, rows), **sizes}


def _intervals(counts: Counts, groups: list[int]) -> dict[str, list[float]]:
    size = max(groups) + 1
    samples = resampled_scores(counts, groups) if size > 1 else {}
    return {key: list(interval(values, size)) for key, values in samples.items()}


def _breakdowns(
    pairs: Sequence[Pair],
    captions: Sequence[str],
    counts: Counts,
    said: np.ndarray,
    types: np.ndarray,
) -> dict[str, Any]:
    shared = {name: table for name, table in counts.items() if name not in _OF_THE_WHOLE_SET}

    def part(rows: np.ndarray) -> dict[str, Any]:
        own = {"own_set_cider": _own_set_cider(pairs, captions, rows)} if "cider" in counts else {}
        return _summarize(shared | own, said, rows)

    breakdowns = {}
    unchanged = types == "no_change"
    if np.isin(types[~unchanged], CHANGE_TYPES).any():
        breakdowns["by_type"] = {
            kind: part(types == kind) for kind in CHANGE_TYPES if kind in types
        }
    if unchanged.any() and not unchanged.all():
        breakdowns["by_changed"] = {"changed": part(~unchanged), "unchanged": part(unchanged)}
    return breakdowns


def _repetition_warnings(said: np.ndarray) -> list[str]:
    caption, times = Counter(said).most_common(1)[0]
    if len(said) < 10 or times < 0.9 * len(said):
        return []
    return [f"{times} of {len(said)} predictions are the same caption: {caption[:80]!r}."]
