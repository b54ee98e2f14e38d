"""What decoding and self-critical training need to know about the training captions."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from diffjax.text.ngrams import Words, phrases_of
from diffjax.text.no_change import ChangeReader

_MOST_PHRASES = 100_000
LEAST_PAIRS = 3  # a text that fewer pairs have could give away what one of them shows


@dataclass(frozen=True)
class PhraseCounts:
    """The default knows no caption, and weighs all phrases alike."""

    pairs: int = 0
    frequencies: dict[str, int] = field(default_factory=dict)  # how many pairs have each phrase
    doubled: list[str] = field(default_factory=list)  # words that people wrote twice in a row
    unchanged: list[str] = field(default_factory=list)  # captions which say that nothing changed

    @classmethod
    def count(cls, pairs: Sequence[Sequence[Words]], unchanged: Iterable[str]) -> PhraseCounts:
        """`pairs` holds each pair's captions."""
        unchanged = set(unchanged)

        def texts_of(captions: Sequence[Words]) -> set[str]:
            return unchanged.intersection(map(" ".join, captions)).union(*map(phrases_of, captions))

        counts = Counter(text for captions in pairs for text in texts_of(captions))
        ranked = sorted((-count, phrase) for phrase, count in counts.items() if count > 1)
        doubled = {
            a for captions in pairs for words in captions for a, b in pairwise(words) if a == b
        }
        frequencies = {phrase: -count for count, phrase in ranked[:_MOST_PHRASES]}
        return cls(len(pairs), frequencies, sorted(doubled), sorted(unchanged))

    def may_share(self, text: str) -> bool:
        """Whether it is a single word, or known to be common."""
        return " " not in text or self.frequencies.get(text, 0) >= LEAST_PAIRS

    def shareable(self) -> PhraseCounts:
        return PhraseCounts(
            self.pairs,
            {text: count for text, count in self.frequencies.items() if self.may_share(text)},
            [word for word in self.doubled if self.may_share(f"{word} {word}")],
            list(filter(self.may_share, self.unchanged)),
        )

    @functools.cached_property
    def reader(self) -> ChangeReader:
        return ChangeReader([(self.unchanged, True)])

    def is_calm(self, caption: str) -> bool:
        """Whether it votes for no change. Without unchanged training pairs, there is no vote."""
        return bool(self.unchanged) and self.reader.denies_change(caption)

    def rarity(self, phrase: str) -> float:
        """CIDEr's weight of a phrase: its inverse document frequency."""
        return math.log(max(self.pairs, 2) / self.frequencies.get(phrase, 1))
