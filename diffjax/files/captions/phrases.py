"""Finding known phrases in a caption, as whole words."""

import re
import unicodedata
from collections.abc import Iterable

from diffjax.vocabulary import caption_words

Phrase = tuple[str, ...]

# What the tokenizer leaves inside a word, but for a number's sign and its decimal point.
_JOINS = re.compile(r"(?<=.)[-‐/]|[_']|(?<=[^\W\d])[.!?]")
_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0+$")  # pandas writes 12.0 in a column that has gaps


def phrase_of(text: str) -> Phrase:
    """The words without case or punctuation, so that "Top-left" is "top left"."""
    words = caption_words(unicodedata.normalize("NFKC", text))
    parts = (part for word in words for part in _JOINS.split(word) if part)
    return tuple(_ZERO_DECIMALS.sub("", part.casefold()) for part in parts)


class PhraseMatcher:
    def __init__(self, vocabulary: Iterable[Phrase]):
        self._vocabulary = frozenset(filter(None, vocabulary))
        self._lengths = {len(phrase) for phrase in self._vocabulary}

    def find(self, text: str) -> frozenset[Phrase]:
        """No word serves two phrases: the one of more words wins, and then the earlier."""
        words = phrase_of(text)
        found, is_taken = set(), [False] * len(words)
        for length in sorted(self._lengths, reverse=True):
            for start in range(len(words) - length + 1):
                span = slice(start, start + length)
                if words[span] in self._vocabulary and not any(is_taken[span]):
                    found.add(words[span])
                    is_taken[span] = [True] * length
        return frozenset(found)
