"""The captions in one cell, whichever way a program stored them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from diffjax.files.literals import parsed
from diffjax.files.problems import quoted, some
from diffjax.text.tokenizer import has_unspaced_script

MAX_CAPTION_CHARACTERS = 10_000  # ROUGE-L and METEOR take quadratic time
_TEXT_KEYS = ("caption", "raw", "text", "sentence", "tokens", "value", "content")
_ASKERS, _ANSWERERS = ("human", "user"), ("gpt", "assistant", "model")
_IMAGE_TAG = re.compile(r"<img>.*?</img>|<[^<>]*(?:image|img)[^<>]*>", re.IGNORECASE)
_NEVER_A_CAPTION = {"a", "an", "the", "is", "are", "was", "has", "of", "to", "in", "and", "."}


class Words(tuple[str, ...]):
    """A list of single words: one sentence, or as many captions. The whole file tells which."""


class CaptionCells:
    """Reads the cells of one file. Call `settle` after the last `read`, and then `texts`."""

    def __init__(self) -> None:
        self._lists: list[Words] = []
        self._are_sentences = False
        self._joined = 0
        self._questions: Counter[str] = Counter()

    def read(self, cell: Any) -> list[Any]:
        """Each item is `Words`, or a single value for the caller to check. Raises ValueError."""
        cell = parsed(cell)
        if words := _as_words(cell):
            self._lists.append(words)
            return [words]
        return list(self._flattened(cell))

    def asked(self, question: Any) -> None:
        """Notes what a cell answers: a text, or the parts of a chat's turn."""
        parts = question if isinstance(question, list) else [question]
        texts = (part.get("text") if isinstance(part, Mapping) else part for part in parts)
        text = _IMAGE_TAG.sub(" ", " ".join(text for text in texts if isinstance(text, str)))
        if text := " ".join(text.lower().split()):
            self._questions[text] += 1

    def settle(self, one_each: bool = False) -> list[str]:
        """Decides what lists of words are, and says so. `one_each`: an id has only one caption."""
        notes = self._settle_words(one_each)
        if self._joined:
            notes.append(
                f"{self._joined:,} lists of sentences inside lists were each joined into one "
                "caption; if each sentence is a caption, write them in one flat list"
            )
        if len(self._questions) > 1:
            counts = [f"{quoted(text)} ({n:,})" for text, n in self._questions.most_common()]
            notes.append(
                f"the rows answer {len(counts):,} different questions: {some(counts, 3)}; every "
                "answer is read as a caption, so keep only the rows that are captions"
            )
        return notes

    def _settle_words(self, one_each: bool) -> list[str]:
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

    def _flattened(self, value: Any) -> Iterator[Any]:
        if isinstance(value, Mapping):
            keys = [key for key in _TEXT_KEYS if key in value]
            if not keys:
                raise ValueError(
                    f"the caption is an object with the keys {quoted(list(value))}; "
                    "it should be text, or have a key 'caption'"
                )
            key = next((key for key in keys if value[key]), keys[0])
            if key == "tokens" and isinstance(value[key], list):
                yield " ".join(map(str, value[key]))
            else:
                yield from self._flattened(parsed(value[key]))
        elif isinstance(value, list | tuple):
            for item in map(parsed, self._answer(value) or value):
                parts = list(self._flattened(item))
                if isinstance(item, list | tuple) and parts[1:] and _are_texts(parts):
                    self._joined += not _as_words(item)
                    parts = [" ".join(parts)]
                yield from parts
        else:
            yield value

    def _answer(self, turns: Iterable[Any]) -> list[Any]:
        """The model's turn, where the list is a chat."""
        speakers = [(t.get("from", t.get("role")), t) for t in turns if isinstance(t, Mapping)]
        answers = [turn for speaker, turn in speakers if speaker in _ANSWERERS]
        questions = [turn for speaker, turn in speakers if speaker in _ASKERS]
        if len(answers) != 1 and (answers or questions):
            raise ValueError(f"the chat has {len(answers)} answers; keep one, the caption")
        for turn in questions[-1:]:
            self.asked(turn.get("value", turn.get("content")))
        return answers


def _are_texts(items: Sequence[Any]) -> bool:
    return all(isinstance(item, str) for item in items)


def _as_words(cell: Any) -> Words | None:
    if not isinstance(cell, list | tuple) or not _are_texts(cell):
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
