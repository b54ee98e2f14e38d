"""Choosing among the decoder's samples, by a forecast of the phrases that people would use.

From a few hundred freely worded pairs, a decoder learns fluent sentences, but hardly which one
suits a pair. A regression from the list of changes, and from what stands there, learns that better.
It knows only phrases that several pairs have, and so gives no caption away.
"""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from diffjax.images.boxes import overlap
from diffjax.inference.decoding.ridge import fit_ridge, predicted
from diffjax.records import Box, Region, Weights
from diffjax.text.ngrams import LENGTH_SIGMA, ORDERS, Words, phrases_of
from diffjax.text.phrase_counts import LEAST_PAIRS, PhraseCounts

LEAST_SUPPORT = 0.1  # a sentence with less is at odds with what was detected
_MOST_PHRASES, _MOST_READINGS = 6000, 20_000
_RIDGE = 5.0
_PART_WEIGHTS = (1.0, 1.0, 0.5, 0.3, 1.5)  # of the parts of a summary, and of the layout
_DISCOUNT = 0.5  # of a phrase's mean weight: what suits every pair says little about this one
_CAUTION = 0.04  # CIDEr costs a wrong word little, and this costs it more
_BABBLE = 0.1  # CIDEr also rewards phrases that are strung together as nobody would


def layout_of(regions: Iterable[Region], frame: Box) -> np.ndarray:
    """How much has changed, in how many places, and in which ninths of the frame."""
    left, top, width, height = frame
    found = [region.footprint for region in regions]
    ninths = [
        (left + column * width / 3, top + row * height / 3, width / 3, height / 3)
        for row, column in np.ndindex(3, 3)
    ]
    areas = [sum(overlap(ninth, box) for boxes in found for box in boxes) for ninth in ninths]
    shares = np.divide(areas, width * height / 9)
    amounts = np.log([shares.mean() + 0.005, len(found) + 0.5])
    return np.r_[amounts, 3 * shares, 3 * shares / (shares.sum() + 1e-6)].astype(np.float32)


class Forecast:
    """Its targets are each phrase's weight in CIDEr, whether each word is used, and the length."""

    def __init__(self, phrase_counts: PhraseCounts, weights: Weights):
        self._rarity, self.weights = phrase_counts.rarity, weights
        known = [text for text, pairs in phrase_counts.frequencies.items() if pairs >= LEAST_PAIRS]
        self._phrases = {text: i for i, text in enumerate(known[:_MOST_PHRASES])}
        self._words = [text for text in self._phrases if " " not in text]
        # All pairs are sampled with the same random numbers, so sentences recur.
        self._reading = functools.lru_cache(_MOST_READINGS)(self._read)

    @classmethod
    def fit(
        cls,
        phrase_counts: PhraseCounts,
        parts: Sequence[np.ndarray],
        captions: Sequence[Sequence[Words]],
    ) -> "Forecast":
        """From the parts [pairs, any size] of the summaries and the layouts."""
        blank = cls(phrase_counts, {})
        targets = [
            np.r_[
                np.mean([blank._vector(words) for words in own], 0),
                np.isin(blank._words, list(set().union(*own))),
                np.mean(list(map(len, own))),
            ]
            for own in captions
        ]
        weights = fit_ridge(parts, _PART_WEIGHTS, np.array(targets, np.float32), _RIDGE)
        weights["offsets"][: len(blank._phrases)] *= 1 - _DISCOUNT
        return cls(phrase_counts, weights)

    def chances(self, parts: Sequence[np.ndarray]) -> dict[str, float]:
        """That a caption of this pair would use each word."""
        chances = predicted(self.weights, parts)[len(self._phrases) : -1].clip(0, 1)
        return dict(zip(self._words, chances.tolist(), strict=True))

    def support(self, words: Words, parts: Sequence[np.ndarray]) -> float:
        """The chance of its least likely word."""
        chances = self.chances(parts)
        return min((chances.get(word, 0) for word in words), default=0)

    def best(self, samples: Sequence[Words], parts: Sequence[np.ndarray]) -> int:
        expected, chances = predicted(self.weights, parts), self.chances(parts)

        def score(words: Words) -> float:
            (phrases, weights), oddities = self._reading(words)
            fit = math.exp(-((len(words) - expected[-1]) ** 2) / (2 * LENGTH_SIGMA**2))
            cider = 10 / ORDERS * fit * (weights @ expected[phrases])
            risk = sum((1 - chances.get(word, 0)) * self._rarity(word) for word in set(words))
            return round(float(cider - _CAUTION * risk - _BABBLE * oddities), 6)

        distinct = {tuple(words): i for i, words in reversed(list(enumerate(samples)))}
        return distinct[max(sorted(distinct), key=score)]

    def _read(self, words: Words) -> tuple[tuple[np.ndarray, np.ndarray], int]:
        """Its known phrases with their weights in CIDEr, and how many are strange or repeated.

        Saying a phrase twice earns nothing.
        """
        known, lengths, oddities = [], [1e-9] * ORDERS, 0
        for text, times in phrases_of(words).items():
            order, rarity, number = text.count(" "), self._rarity(text), self._phrases.get(text)
            lengths[order] += (times * rarity) ** 2
            oddities += (times - 1) * (order == 1) + (order == 2 and number is None)
            if number is not None:
                known.append((number, rarity, order))
        weights = np.array([rarity / lengths[order] ** 0.5 for _, rarity, order in known])
        return (np.array([number for number, *_ in known], int), weights), oddities

    def _vector(self, words: Words) -> np.ndarray:
        return np.bincount(*self._read(words)[0], len(self._phrases))
