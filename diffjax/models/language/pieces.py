"""A pretrained model's tokenizer, which writes any text in pieces of words."""

import functools
from collections.abc import Iterable, Sequence
from itertools import takewhile

from diffjax.text.tokenizer import one_line
from diffjax.vocabulary import END, SPECIAL_WORDS, START, caption_words, sentence_of

FIRST_PIECE = len(SPECIAL_WORDS)


class Pieces:
    """Our tokens are the special words, and then its pieces. `saved` is a tokenizer.json."""

    def __init__(self, saved: str):
        from tokenizers import Tokenizer

        self.saved = saved
        try:
            self._tokenizer = Tokenizer.from_str(saved)
        except Exception as error:  # The library raises nothing narrower.
            raise ValueError(error) from error
        self._tokenizer.encode_special_tokens = True  # "<image>" in a caption is only text
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()

    def __len__(self) -> int:
        return FIRST_PIECE + self._tokenizer.get_vocab_size()

    @functools.cached_property
    def words(self) -> tuple[str, ...]:
        pieces = map(self._tokenizer.id_to_token, range(len(self) - FIRST_PIECE))
        return *SPECIAL_WORDS, *map(str, pieces)

    @functools.cached_property
    def markers(self) -> dict[str, int]:
        """The pieces that are no text, such as <end_of_utterance>."""
        added = self._tokenizer.get_added_tokens_decoder()
        return {token.content: piece for piece, token in added.items()}

    def pieces_of(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def tokens_of(self, text: str) -> list[int]:
        # An answer follows "Assistant:" after a space, which belongs to its first piece.
        return [START, *(FIRST_PIECE + x for x in self.pieces_of(" " + one_line(text))), END]

    def text_of(self, tokens: Iterable[int]) -> str:
        written = takewhile(lambda token: token != END, tokens)
        text = self._tokenizer.decode([x - FIRST_PIECE for x in written if x >= FIRST_PIECE])
        return one_line(text.replace("\ufffd", ""))  # which half a character leaves

    def sentence(self, words: Sequence[str]) -> str:
        return sentence_of(words)

    def decode(self, tokens: Iterable[int]) -> list[str]:
        return caption_words(self.text_of(tokens))
