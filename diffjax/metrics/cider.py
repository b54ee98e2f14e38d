"""CIDEr-D against references that are prepared once, for loops that score many candidates.

Reported scores come from pycocoevalcap, which prepares the references again on every call.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from diffjax.text.ngrams import LENGTH_SIGMA, ORDERS, phrases_of
from diffjax.text.tokenizer import scoring_tokens


class _Vector(NamedTuple):
    weights: dict[str, float]  # tf-idf
    norms: list[float]  # one for each n-gram order
    length: int


def count_ngrams(caption: str) -> Counter[str]:
    return phrases_of(" ".join(scoring_tokens(caption)).split())


class CiderReferences:
    """The references of a set of pairs, with the word frequencies of that set."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        counts = [[count_ngrams(text) for text in texts] for texts in references]
        frequency = Counter(ngram for pair in counts for ngram in set().union(*pair))
        self._unseen_idf = math.log(max(len(counts), 1))
        self._idf = {ngram: self._unseen_idf - math.log(n) for ngram, n in frequency.items()}
        self._references = [[self._vector(count) for count in pair] for pair in counts]

    def score(self, captions: Sequence[str]) -> list[float]:
        """The CIDEr of each pair's caption."""
        vectors = {caption: self._vector(count_ngrams(caption)) for caption in set(captions)}
        return [
            10 * sum(_similarity(vectors[caption], other) for other in pair) / max(len(pair), 1)
            for caption, pair in zip(captions, self._references, strict=True)
        ]

    def _vector(self, counts: Counter[str]) -> _Vector:
        weights, squares, bigrams = {}, [0.0] * ORDERS, 0
        for ngram, count in counts.items():
            if weight := count * self._idf.get(ngram, self._unseen_idf):
                weights[ngram] = weight
                squares[ngram.count(" ")] += weight**2
            if ngram.count(" ") == 1:  # the reference implementation measures length in bigrams
                bigrams += count
        return _Vector(weights, [math.sqrt(square) for square in squares], bigrams)


@lru_cache(maxsize=2)
def prepared_references(references: tuple[tuple[str, ...], ...]) -> CiderReferences:
    """Training scores the same validation pairs again and again."""
    return CiderReferences(references)


def _similarity(candidate: _Vector, reference: _Vector) -> float:
    total = 0.0
    for ngram in candidate.weights.keys() & reference.weights.keys():
        weight, order = reference.weights[ngram], ngram.count(" ")
        overlap = min(candidate.weights[ngram], weight) * weight
        total += overlap / (candidate.norms[order] * reference.norms[order])
    penalty = math.exp(-((candidate.length - reference.length) ** 2) / (2 * LENGTH_SIGMA**2))
    # Sets are summed in an order that differs between processes; rounding keeps ties as ties.
    return round(total * penalty / ORDERS, 12)
