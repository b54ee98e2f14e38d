"""Words to ids and back."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from diffjax.text.spelling import Spelling
from diffjax.text.tokenizer import scoring_tokens

PAD, START, END, UNKNOWN = range(4)
SPECIAL_WORDS = ("<pad>", "<start>", "<end>", "<unk>")

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_FALSE_SPACE = re.compile(
    f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])| (?=(?:'s|'re|'ve|'ll|'d|'m|n't)(?: |$))"
)
_BRACKETS = {"-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"}


def words_of(tokens: Iterable[str]) -> list[str]:
    """The scorer's tokens as a model reads them: without PTB's names for brackets."""
    return [token for token in tokens if token not in _BRACKETS]


def caption_words(text: str) -> list[str]:
    return words_of(scoring_tokens(text))


def sentence_of(words: Iterable[str]) -> str:
    return _FALSE_SPACE.sub("", " ".join(words))


class Vocabulary:
    def __init__(self, words: Sequence[str], spelling: Spelling | None = None):
        """`words` are in id order, beginning with SPECIAL_WORDS."""
        self.spelling = spelling or Spelling()
        self.words = tuple(words)
        self._ids = {word: i for i, word in enumerate(self.words) if i > UNKNOWN}

    @classmethod
    def count(cls, captions: Iterable[Sequence[str]], min_count: int, limit: int) -> Vocabulary:
        """Keeps up to `limit` words of the training captions, the most frequent first."""
        counts = Counter(word for caption in captions for word in caption)
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        kept = [word for word in ranked if counts[word] >= min_count] or ranked
        return cls([*SPECIAL_WORDS, *kept[:limit]])

    def __len__(self) -> int:
        return len(self.words)

    def sentence(self, words: Sequence[str]) -> str:
        """In the case, spacing and punctuation of the training captions."""
        return self.spelling.write(words) or sentence_of(words)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [START, *(self._ids.get(word, UNKNOWN) for word in words), END]

    def tokens_of(self, text: str) -> list[int]:
        return self.encode(caption_words(text))

    def text_of(self, tokens: Iterable[int]) -> str:
        return self.sentence(self.decode(tokens))

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The words up to the first END."""
        words = []
        for i in ids:
            if i == END:
                break
            if i > UNKNOWN:
                words.append(self.words[i])
        return words
