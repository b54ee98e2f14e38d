"""CIDEr-D against references that are prepared once, for loops that score many candidates.

Reported scores come from pycocoevalcap, which prepares the references again on every call.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from diffjax.text.cider import cider_matrix, paired_cider
from diffjax.text.ngrams import Words, phrases_of
from diffjax.text.tokenizer import scoring_tokens

_DECIMALS = 12  # so that ties stay ties, in whatever order the phrases were summed


def _words(caption: str) -> Words:
    return " ".join(scoring_tokens(caption)).split()


class CiderReferences:
    """The references of a set of pairs, with the word frequencies of that set."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        pairs = [list(map(_words, texts)) for texts in references]
        self._frequencies = Counter(x for own in pairs for x in set().union(*map(phrases_of, own)))
        self._references = [words for own in pairs for words in own]
        self._counts = np.array(list(map(len, pairs)), int)
        self._owners = np.repeat(np.arange(len(pairs)), self._counts)

    def score(self, captions: Sequence[str]) -> list[float]:
        """The CIDEr of each pair's caption."""
        counted = zip(map(_words, captions), self._counts, strict=True)
        said = [words for words, references in counted for _ in range(references)]
        return self._by_pair(paired_cider(said, self._references, self._rarity))

    def totals(self, captions: Sequence[str]) -> list[float]:
        """For each caption, its summed CIDEr if every pair were given it."""
        scores = cider_matrix(list(map(_words, captions)), self._references, self._rarity)
        return [sum(self._by_pair(row)) for row in scores]

    def _by_pair(self, scores: np.ndarray) -> list[float]:
        sums = np.bincount(self._owners, scores.round(_DECIMALS), len(self._counts))
        return (sums / self._counts.clip(1)).tolist()

    def _rarity(self, phrase: str) -> float:
        return math.log(max(len(self._counts), 1) / self._frequencies.get(phrase, 1))


@lru_cache(maxsize=2)
def prepared_references(references: tuple[tuple[str, ...], ...]) -> CiderReferences:
    """Training scores the same validation pairs again and again."""
    return CiderReferences(references)
