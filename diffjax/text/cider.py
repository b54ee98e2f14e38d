"""CIDEr-D of captions against single references, for scoring and for decoding.

A caption becomes one sparse vector as a candidate and another as a reference, such that their
product is CIDEr before its penalty on lengths.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from diffjax.text.ngrams import LENGTH_SIGMA, ORDERS, Words, phrases_of

Rarity = Callable[[str], float]
"""A phrase -> its inverse document frequency."""


class _Vectors(NamedTuple):
    rows: Any  # sparse, one for each caption
    lengths: np.ndarray


def cider_matrix(
    captions: Sequence[Words], references: Sequence[Words], rarity: Rarity, clipped: bool = True
) -> np.ndarray:
    """[i, j]: the CIDEr of caption i, with reference j as its only one.

    Unless `clipped`, a phrase earns credit as often as the caption repeats it.
    """
    ours, theirs = _vectors(captions, references, rarity, clipped)
    every_length = np.arange(ours.lengths.max(initial=0) + 1)
    scores = (ours.rows @ theirs.rows.T).toarray()
    scores *= _penalty(every_length[:, None] - theirs.lengths)[ours.lengths]
    return scores


def paired_cider(
    captions: Sequence[Words], references: Sequence[Words], rarity: Rarity
) -> np.ndarray:
    """The diagonal of `cider_matrix`."""
    ours, theirs = _vectors(captions, references, rarity, clipped=True)
    return (ours.rows * theirs.rows).sum(1) * _penalty(ours.lengths - theirs.lengths)


def _penalty(gaps: np.ndarray) -> np.ndarray:
    return np.exp(-(gaps**2) / (2 * LENGTH_SIGMA**2))


def _vectors(
    captions: Sequence[Words], references: Sequence[Words], rarity: Rarity, clipped: bool
) -> tuple[_Vectors, _Vectors]:
    from scipy import sparse  # which is slow to import

    distinct = _numbered(map(tuple, chain(captions, references)))
    counts = list(map(phrases_of, distinct))
    phrases = _numbered(chain(*counts))

    # One entry for each phrase of each distinct caption.
    rows = np.repeat(np.arange(len(counts)), list(map(len, counts)))
    columns = np.array([phrases[phrase] for phrase in chain(*counts)], int)
    times = np.array([n for own in counts for n in own.values()], int)
    weights = times * np.array(list(map(rarity, phrases)))[columns]
    orders = np.array([phrase.count(" ") for phrase in phrases], int)[columns]
    groups = rows * ORDERS + orders
    weights /= np.sqrt(np.bincount(groups, weights**2))[groups].clip(1e-9)
    said = heard = weights
    if clipped:
        # Each repetition of a phrase gets a column, so two captions share the lesser count.
        entries = np.repeat(np.arange(len(times)), times)
        repetitions = np.arange(len(entries)) - (times.cumsum() - times)[entries]
        _, columns = np.unique(repetitions * len(phrases) + columns[entries], return_inverse=True)
        rows, said, heard = rows[entries], (weights / times)[entries], weights[entries]

    def of(texts: Sequence[Words], values: np.ndarray) -> _Vectors:
        shape = len(distinct), columns.max(initial=0) + 1
        table = sparse.csr_array((values, (rows, columns)), shape)
        chosen = np.array([distinct[tuple(words)] for words in texts], int)
        return _Vectors(table[chosen], np.array(list(map(len, texts)), int))

    return of(captions, said * 10 / ORDERS), of(references, heard)


def _numbered(items: Iterable[Any]) -> dict[Any, int]:
    return {item: number for number, item in enumerate(dict.fromkeys(items))}
