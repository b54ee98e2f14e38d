"""The captions in one cell, whichever way a program stored them."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any

from diffjax.files.problems import quoted
from diffjax.text.tokenizer import has_unspaced_script

MAX_CAPTION_CHARACTERS = 10_000  # ROUGE-L and METEOR take quadratic time
_TEXT_KEYS = ("caption", "raw", "text", "sentence", "tokens", "value", "content")
_ANSWERERS = ("gpt", "assistant", "model")
_LIST_AS_TEXT = re.compile(r"""\[(?:\[|array\(\[|\{)?['"].*['"\])}]\s*\]|\[\]""", re.DOTALL)
_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?""")
_NEVER_A_CAPTION = {"a", "an", "the", "is", "are", "was", "has", "of", "to", "in", "and", "."}


class Words(tuple[str, ...]):
    """A list of single words: one sentence, or as many captions. The whole file tells which."""


class CaptionCells:
    """Reads the cells of one file. Call `settle` after the last `read`, and then `texts`."""

    def __init__(self) -> None:
        self._lists: list[Words] = []
        self._are_sentences = False

    def read(self, cell: Any) -> list[Any]:
        """Each item is `Words`, or a single value for the caller to check. Raises ValueError."""
        if isinstance(cell, str):
            cell = _parsed_list(cell) if _LIST_AS_TEXT.fullmatch(cell) else cell
        if words := _as_words(cell):
            self._lists.append(words)
            return [words]
        return list(_flattened(cell))

    def settle(self, one_each: bool = False) -> list[str]:
        """Decides what lists of words are, and says so. `one_each`: an id has only one caption."""
        lengths = [len(words) for words in self._lists]
        self._are_sentences = bool(lengths) and (
            fmean(lengths) > 5
            or any(len(w) > 2 and not _NEVER_A_CAPTION.isdisjoint(w) for w in self._lists)
            or (one_each and any(len(set(words)) > 1 for words in self._lists))
        )
        if self._are_sentences:
            return [f"{len(lengths):,} lists of words were each read as one caption"]
        if lengths and max(lengths) > 2:
            example = quoted(list(self._lists[lengths.index(max(lengths))]))
            return [
                f"lists such as {example} were read as captions of one word each; "
                "if they are split sentences, join their words with spaces"
            ]
        return []

    def texts(self, items: Iterable[str | Words]) -> Iterator[str]:
        for item in items:
            if isinstance(item, Words) and not self._are_sentences:
                yield from item
            else:
                yield item if isinstance(item, str) else " ".join(item)


def _parsed_list(cell: str) -> Any:
    """A list in a CSV cell: JSON, Python source from pandas, or NumPy's form without commas."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        source = _STRING.sub(lambda string: string[1] + ("," if string[2] else ""), cell)
    try:
        with warnings.catch_warnings(action="ignore"):  # about a stray backslash
            return ast.literal_eval(source)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError(
            f"the caption {quoted(cell)} looks like a list but cannot be read as one; "
            'write ["one caption", "another"], or give each caption its own row'
        ) from None


def _as_words(cell: Any) -> Words | None:
    if not isinstance(cell, list | tuple) or not all(isinstance(item, str) for item in cell):
        return None
    # In a script without spaces, only its length tells a sentence from a word.
    phrases = sum(
        len(item.split()) > 1 or (len(item) > 4 and has_unspaced_script(item)) for item in cell
    )
    if len(cell) < 2 or phrases > len(cell) / 5:
        return None
    if len(" ".join(cell)) > MAX_CAPTION_CHARACTERS:
        raise ValueError(f"a list of words is over {MAX_CAPTION_CHARACTERS:,} characters long")
    return Words(cell)


def _flattened(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        keys = [key for key in _TEXT_KEYS if key in value]
        if not keys:
            raise ValueError(
                f"the caption is an object with the keys {quoted(list(value))}; "
                "it should be text, or have a key 'caption'"
            )
        key = next((key for key in keys if value[key]), keys[0])
        is_split = key == "tokens" and isinstance(value[key], list)
        yield from [" ".join(map(str, value[key]))] if is_split else _flattened(value[key])
    elif isinstance(value, list | tuple):
        for item in _answer(value) or value:
            words = _as_words(item)
            yield from [" ".join(words)] if words else _flattened(item)
    else:
        yield value


def _answer(turns: Iterable[Any]) -> list[Any]:
    """The model's turn, where the list is a chat."""
    speakers = [(t.get("from", t.get("role")), t) for t in turns if isinstance(t, Mapping)]
    answers = [turn for speaker, turn in speakers if speaker in _ANSWERERS]
    if len(answers) != 1 and any(who in ("human", "user", *_ANSWERERS) for who, _ in speakers):
        raise ValueError(f"the chat has {len(answers)} answers; keep one, the caption")
    return answers
