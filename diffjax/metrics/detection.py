"""Whether a caption says that anything changed, learned from references in any language."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from diffjax.metrics.clevr_parser import says_no_change
from diffjax.metrics.statistics import Counts, mean_counts
from diffjax.metrics.tokenizer import scoring_tokens

Labelled = Iterable[tuple[Sequence[str], bool]]
"""Each pair's references, and whether the pair is unchanged."""


class ChangeReader:
    def __init__(self, pairs: Labelled):
        self._sentences: tuple[Counter[tuple[str, ...]], ...] = (Counter(), Counter())
        for texts, unchanged in pairs:
            self._sentences[unchanged].update(filter(None, map(tuple, map(scoring_tokens, texts))))
        self._words = [
            Counter(word for words in sentences.elements() for word in words)
            for sentences in self._sentences
        ]

    def unchanged_sentences(self) -> list[tuple[str, ...]]:
        changed, unchanged = self._sentences
        return [words for words, count in unchanged.items() if count > changed[words]]

    def denies_change(self, caption: str) -> bool:
        """As most references with these very words do. A new sentence is judged by its words."""
        words = tuple(scoring_tokens(caption))
        changed, unchanged = (sentences[words] for sentences in self._sentences)
        if changed != unchanged:
            return unchanged > changed
        return says_no_change(caption) or self._sounds_unchanged(words)

    def _sounds_unchanged(self, words: Sequence[str]) -> bool:
        """Naive Bayes, for a sentence made wholly of words that unchanged pairs use."""
        changed, unchanged = self._words
        if not all(word in unchanged for word in words):
            return False
        balance = (changed.total() + 1) / (unchanged.total() + 1)
        return sum(math.log(balance * unchanged[w] / (changed[w] + 0.5)) for w in words) > 0


def detection_counts(
    captions: Sequence[str], unchanged: Sequence[bool], denies_change: Callable[[str], bool]
) -> Counts:
    denials = {caption: denies_change(caption) for caption in set(captions)}
    rows = [(denials[caption], truth) for caption, truth in zip(captions, unchanged, strict=True)]
    return {
        "detection": mean_counts([denied == truth for denied, truth in rows]),
        "missed_changes": mean_counts([None if truth else denied for denied, truth in rows]),
        "false_alarms": mean_counts([not denied if truth else None for denied, truth in rows]),
    }
