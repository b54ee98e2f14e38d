"""Scores as functions of summed per-pair counts, so that any subset or resample costs one sum."""

from collections.abc import Mapping, Sequence

import numpy as np

from diffjax.metrics.meteor import meteor_of

Counts = dict[str, np.ndarray]
"""Name -> [pairs, columns]. Except for BLEU and METEOR, a numerator and a denominator."""

RESAMPLES = 2000
CONFIDENCE = 0.95
BLEU_KEYS = ("bleu1", "bleu2", "bleu3", "bleu4")


def mean_counts(values: Sequence[float | None]) -> np.ndarray:
    """The counts of a score that is a mean over the pairs whose value is not None."""
    return np.array([(0, 0) if value is None else (value, 1) for value in values], dtype=float)


def scores_of(counts: Counts, rows: np.ndarray | slice = slice(None)) -> dict[str, float]:
    """The scores of the chosen pairs, without those that apply to none of them."""
    scores = _from_totals({name: table[rows].sum(axis=0) for name, table in counts.items()})
    return {key: float(value) for key, value in scores.items() if np.isfinite(value)}


def resampled_scores(counts: Counts, groups: Sequence[int]) -> dict[str, np.ndarray]:
    """Key -> [RESAMPLES], drawing whole groups. The same groups always give the same draws."""
    if not counts:
        return {}
    table = np.hstack(list(counts.values()))
    size = max(groups) + 1
    by_group = np.zeros((size, table.shape[1]))
    np.add.at(by_group, np.asarray(groups), table)
    random = np.random.default_rng(0)
    totals = np.empty((RESAMPLES, table.shape[1]))
    batch = max(1, 2_000_000 // size)  # bounds the memory of the draws
    for start in range(0, RESAMPLES, batch):
        draws = random.integers(size, size=(min(batch, RESAMPLES - start), size))
        times_drawn = np.array([np.bincount(draw, minlength=size) for draw in draws], dtype=float)
        totals[start : start + batch] = times_drawn @ by_group
    edges = np.cumsum([columns.shape[1] for columns in counts.values()])[:-1]
    return _from_totals(dict(zip(counts, np.split(totals, edges, axis=1), strict=True)))


def interval(samples: np.ndarray, groups: int) -> tuple[float, float]:
    """The expanded percentile interval, for two or more groups.

    Plain percentiles are too narrow for a few groups, such as BLOCKS's ten test sequences, so the
    tails are moved out to where Student's t would put them.
    """
    from scipy import special  # which takes longer to import than --help does to run

    freedom = groups - 1
    t = special.stdtrit(freedom, (1 + CONFIDENCE) / 2)
    tail = special.ndtr(-t * (groups / freedom) ** 0.5)
    low, high = np.nanquantile(samples, [tail, 1 - tail])
    return float(low), float(high)


def _from_totals(totals: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    scores: dict[str, np.ndarray] = {}
    for name, total in totals.items():
        if name == "bleu":
            scores.update(zip(BLEU_KEYS, _bleu_of(total), strict=True))
        elif name == "meteor":
            scores[name] = meteor_of(total)
        else:
            with np.errstate(invalid="ignore"):
                scores[name] = total[..., 0] / total[..., 1]
    return scores


def _bleu_of(totals: np.ndarray) -> list[np.ndarray]:
    """From [..., 10]: length, reference length, 4 n-gram counts and 4 counts of matches."""
    columns = totals.T
    tiny, small = 1e-15, 1e-9  # pycocoevalcap's guards against dividing by zero
    ratio = (columns[0] + tiny) / (columns[1] + small)
    brevity = np.exp(np.minimum(0, 1 - 1 / ratio))
    products = np.cumprod((columns[6:10] + tiny) / (columns[2:6] + small), axis=0)
    return [brevity * product ** (1 / order) for order, product in enumerate(products, start=1)]
