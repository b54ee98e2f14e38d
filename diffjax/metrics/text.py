"""BLEU, ROUGE-L, CIDEr, METEOR and SPICE, as counts for each pair."""

import importlib.util
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from diffjax.errors import SettingsError
from diffjax.metrics.java import NO_PYCOCOEVALCAP, JavaError, java_tokenize
from diffjax.metrics.meteor import meteor_counts, start_meteor
from diffjax.metrics.spice import spice_classpath, spice_scores
from diffjax.metrics.statistics import BLEU_KEYS, Counts, mean_counts
from diffjax.text.tokenizer import damaged_words, has_unspaced_script, scoring_tokens

KEYS_OF_METRIC = {
    "bleu": BLEU_KEYS,
    "rouge": ("rouge_l",),
    "cider": ("cider",),
    "meteor": ("meteor",),
    "spice": ("spice",),
}
DEFAULT_METRICS = ("bleu", "rouge", "cider", "meteor")
FEW_PAIRS = 30

References = Sequence[Sequence[str]]


@dataclass
class TextScores:
    counts: Counts = field(default_factory=dict)
    not_computed: dict[str, str] = field(default_factory=dict)  # score key -> reason
    warnings: list[str] = field(default_factory=list)
    tokenizer: str = "python"


def has_text_metrics() -> bool:
    return importlib.util.find_spec("pycocoevalcap") is not None


def choose_metrics(names: str | Collection[str] | None) -> list[str]:
    """Keys of KEYS_OF_METRIC, from "bleu,cider", ["BLEU-4", "ROUGE_L"] or None for the default."""
    if names is None:
        return list(DEFAULT_METRICS)
    names = names.split(",") if isinstance(names, str) else names
    chosen = [re.sub(r"[-_]?[1-4ld]$", "", name.strip().lower()) for name in names]
    for name, metric in zip(names, chosen, strict=True):
        if metric not in KEYS_OF_METRIC:
            known = ", ".join(KEYS_OF_METRIC)
            raise SettingsError(f"Unknown metric {name!r} in --metrics; choose from {known}.")
    return chosen


def score_text(
    captions: Sequence[str],
    references: References,
    metrics: Collection[str],
    use_java: bool,
    spice_jars: Path | None,
) -> TextScores:
    """A metric that cannot be computed gets a reason, and never stops the others.

    `use_java` alone chooses the tokenizer. Leave it on whatever the metrics are, or BLEU and CIDEr
    would depend on them.
    """
    metrics = choose_metrics(metrics)
    result = TextScores()
    if not has_text_metrics():
        result.not_computed = {key: NO_PYCOCOEVALCAP for m in metrics for key in KEYS_OF_METRIC[m]}
        return result
    classpath = spice_classpath(spice_jars) if "spice" in metrics and use_java else ""
    if "meteor" in metrics and use_java:
        start_meteor()
    texts = list(dict.fromkeys([*captions, *(text for texts in references for text in texts)]))
    tokenized = dict(zip(texts, _tokenize(texts, use_java, result), strict=True))
    captions = [tokenized[caption] for caption in captions]
    references = [[tokenized[text] for text in texts] or [""] for texts in references]

    for metric, keys in KEYS_OF_METRIC.items():
        if metric not in metrics:
            continue
        if metric in ("meteor", "spice") and not use_java:
            result.not_computed[metric] = "it needs Java, which was not used for these scores"
            continue
        try:
            name = "bleu" if metric == "bleu" else keys[0]
            result.counts[name] = _count(metric, captions, references, classpath)
        except JavaError as error:
            result.not_computed[metric] = str(error)
    result.warnings += _cautions(captions, references, metrics)
    return result


def _tokenize(texts: list[str], use_java: bool, result: TextScores) -> list[str]:
    if any(map(has_unspaced_script, texts)):
        result.warnings.append(
            "Text in scripts without spaces (Chinese, Japanese, Thai) was split into characters "
            "for scoring, so these scores are not comparable with scores over words."
        )
    elif use_java:
        try:
            tokenized = java_tokenize(texts)
        except JavaError as error:
            result.warnings.append(f"The Python tokenizer stood in for Stanford's: {error}.")
        else:
            damaged = next(filter(None, map(damaged_words, texts, tokenized)), None)
            if not damaged:
                result.tokenizer = "java"
                return tokenized
            result.warnings.append(
                "The Python tokenizer stood in for Stanford's, which drops letters or vowel signs "
                f"from words such as {damaged[0]!r}."
            )
    return [" ".join(scoring_tokens(text)) for text in texts]


def _count(metric: str, captions: Sequence[str], references: References, jars: str) -> np.ndarray:
    if metric == "bleu":
        return _bleu_counts(captions, references)
    if metric == "rouge":
        return mean_counts(_rouge_scores(captions, references))
    if metric == "cider":
        return mean_counts(_cider_scores(captions, references))
    if metric == "meteor":
        return meteor_counts(captions, references)
    return mean_counts(spice_scores(captions, references, jars))


def _bleu_counts(captions: Sequence[str], references: References) -> np.ndarray:
    from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

    rows = (
        cook_test(caption, cook_refs(texts), eff="closest")
        for caption, texts in zip(captions, references, strict=True)
    )
    return np.array([[r["testlen"], r["reflen"], *r["guess"], *r["correct"]] for r in rows], float)


def _rouge_scores(captions: Sequence[str], references: References) -> list[float]:
    from pycocoevalcap.rouge.rouge import Rouge

    rouge = Rouge()
    return [rouge.calc_score([c], texts) for c, texts in zip(captions, references, strict=True)]


def _cider_scores(captions: Sequence[str], references: References) -> list[float]:
    from pycocoevalcap.cider.cider_scorer import CiderScorer

    scorer = CiderScorer()
    for caption, texts in zip(captions, references, strict=True):
        scorer.cook_append(caption, texts)
    scorer.compute_doc_freq()  # compute_score would fail where every reference is empty
    return scorer.compute_cider()


def _cautions(
    captions: Sequence[str], references: References, metrics: Collection[str]
) -> list[str]:
    cautions, pairs = [], len(captions)
    if "cider" in metrics and pairs < FEW_PAIRS:
        cautions.append(
            f"The set is too small for CIDEr ({pairs} of at least {FEW_PAIRS} pairs): it weighs "
            "words by how rare they are among the pairs scored, so a single pair always scores 0."
        )
    if empty := sum(not caption for caption in captions):
        cautions.append(f"{empty} of {pairs} predictions have no words; they are scored as such.")
    if empty := sum(not any(texts) for texts in references):
        cautions.append(f"{empty} of {pairs} pairs have only empty references; they still count.")
    return cautions
