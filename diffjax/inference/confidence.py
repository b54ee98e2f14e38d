"""How sure a caption is."""

from dataclasses import replace

import numpy as np

from diffjax.inference.decoding.consensus import support
from diffjax.records import Caption
from diffjax.runs.artifacts import Artifacts
from diffjax.text.ngrams import Words, phrases_of

_ALTERNATIVES = 3
_STEP, _LEAST_ENDINGS = 3, 3  # words; samples


class Confidence:
    def __init__(self, artifacts: Artifacts, wording_weight: float):
        self._wording_weight = wording_weight
        self._vocabulary, self._reader = artifacts.vocabulary, artifacts.phrase_counts.reader
        self._known = artifacts.phrase_counts.frequencies
        # Words that few pairs have are those that carry facts.
        self._weights = np.square(list(map(artifacts.phrase_counts.rarity, self._vocabulary.words)))

    def __call__(
        self,
        caption: Caption,
        samples: np.ndarray | None,
        chances: np.ndarray | None,
        likelihood: float | None,
    ) -> Caption:
        """From the caption's likelihood, or else the pair's sampled tokens [K, T].

        `chances` are any `Encoding.word_chances` [V].
        """
        rows = [] if samples is None else samples.tolist()
        drawn = [tuple(self._vocabulary.decode(row)) for row in rows]
        agreement, others = support(caption.words, drawn) if drawn else (None, [])
        if (confidence := agreement if likelihood is None else likelihood) is None:
            return caption
        denies = self._reader.denies_change(" ".join(caption.words))
        if (changed := caption.change_probability) is not None:
            # All wordings of "no change" are equally true, so doubt between them does not count.
            sign, wording = (-1, 1) if denies else (1, confidence)
            confidence = max(0.0, sign * (2 * changed - 1)) * wording**self._wording_weight
        if chances is not None and not denies:
            confidence *= self._overlap(caption, chances)
        if caption.reversed and not denies:
            confidence = 0.0
        whole = [words for words in others if self._is_sentence(words, drawn)]
        best = (rows[drawn.index(tuple(words))] for words in whole[:_ALTERNATIVES])
        alternatives = tuple(map(self._vocabulary.text_of, best))
        return replace(caption, confidence=round(confidence, 4), alternatives=alternatives)

    def _is_sentence(self, words: Words, drawn: list[tuple[str, ...]]) -> bool:
        """People wrote each of its steps, and it ends as others of the samples do."""
        steps = phrases_of(words, [min(len(words), _STEP)])
        endings = sum(other[-1:] == tuple(words[-1:]) for other in drawn)
        return (
            endings >= _LEAST_ENDINGS and all(step in self._known for step in steps) and bool(words)
        )

    def _overlap(self, caption: Caption, chances: np.ndarray) -> float:
        """Between the words that the caption uses and those that the images call for."""
        used = np.isin(self._vocabulary.words, caption.words)
        both, either = (
            self._weights @ f(used, chances[: len(used)]) for f in (np.minimum, np.maximum)
        )
        return float((both + 1e-6) / (either + 1e-6))
