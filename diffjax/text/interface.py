"""What training and captioning need of a tokenizer: counted words, or a pretrained one's pieces."""

from collections.abc import Iterable, Sequence
from typing import Protocol


class Tokenizer(Protocol):
    """Its first tokens are PAD, START, END and UNKNOWN."""

    @property
    def words(self) -> tuple[str, ...]:
        """Each token's name."""

    def __len__(self) -> int: ...

    def tokens_of(self, text: str) -> list[int]:
        """From START to END."""

    def text_of(self, tokens: Iterable[int]) -> str:
        """Up to the first END, as a user reads it."""

    def sentence(self, words: Sequence[str]) -> str:
        """Words as scores count them -> as a user reads them, as far as that is known."""

    def decode(self, tokens: Iterable[int]) -> list[str]:
        """Up to the first END, in the words that scores count."""
