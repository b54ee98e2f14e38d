"""The case, spacing and punctuation that tokenizing takes from captions, to be put back."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

_EDGE = "<>"  # the start or the end of a caption
_ANY = "<*>"
# Brackets and quotation marks come in twos, which one gap cannot know.
_UNPAIRED = re.compile(r"[()\[\]{}\"“”„«»「」（）]")
_LONGEST_GAP = 4


def _aligned(text: str, words: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """Each word as the text writes it, and what stands before, between and after them."""
    forms, gaps, end = [], [], 0
    folded = text.lower().replace("’", "'")
    for word in words:
        start = folded.find(word, end)
        if start < 0 or len(folded) != len(text):
            return None
        gaps.append(text[end:start])
        end = start + len(word)
        forms.append(text[start:end])
    gaps = [re.sub(r"\s+", " ", _UNPAIRED.sub("", gap)) for gap in (*gaps, text[end:])]
    gaps[0], gaps[-1] = gaps[0].lstrip(), gaps[-1].rstrip()
    is_sound = all(len(gap) <= _LONGEST_GAP and not re.search(r"\w", gap) for gap in gaps)
    return (forms, gaps) if is_sound else None


def _neighbours(words: Sequence[str]) -> list[tuple[str, str]]:
    return list(pairwise([_EDGE, *words, _EDGE]))


def _gap_keys(a: str, b: str) -> list[str]:
    """The most particular first."""
    if _EDGE in (a, b):
        return [f"{a} {b}", f"{_EDGE} {_ANY}" if a == _EDGE else f"{_ANY} {_EDGE}"]
    return [f"{a} {b}", f"{_ANY} {b}", f"{a} {_ANY}", f"{_ANY} {_ANY}"]


def _form_keys(a: str, b: str) -> list[str]:
    # A capital that opens a caption says nothing about the word elsewhere.
    return [f"{a} {b}"] if a == _EDGE else [f"{a} {b}", f"{_ANY} {b}"]


@dataclass(frozen=True)
class Spelling:
    """The commonest way to write a word after another, and what stands between the two.

    A key is two words, of which either may stand for any word. The default knows nothing.
    """

    forms: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)

    @classmethod
    def count(
        cls, captions: Iterable[tuple[str, Sequence[str]]], known: Container[str]
    ) -> Spelling:
        """From each caption's text and its words, for the `known` words."""
        forms: dict[str, Counter[str]] = defaultdict(Counter)
        gaps: dict[str, Counter[str]] = defaultdict(Counter)
        for text, words in captions:
            if not words or not (found := _aligned(text, words)):
                continue
            places = zip(_neighbours(words), [*found[0], _EDGE], found[1], strict=True)
            for (a, b), form, gap in places:
                if all(word == _EDGE or word in known for word in (a, b)):
                    for key in _gap_keys(a, b):
                        gaps[key][gap] += 1
                    for key in _form_keys(a, b):
                        forms[key][form] += 1
        usual = ({key: seen.most_common(1)[0][0] for key, seen in t.items()} for t in (forms, gaps))
        return cls(*usual)

    def only(self, is_kept: Callable[[str], bool]) -> Spelling:
        """Without the word pairs that `is_kept` refuses. Each word's own spelling stays."""

        def kept(table: dict[str, str]) -> dict[str, str]:
            return {k: v for k, v in table.items() if {_EDGE, _ANY} & {*k.split(" ")} or is_kept(k)}

        return Spelling(kept(self.forms), kept(self.gaps))

    def write(self, words: Sequence[str]) -> str:
        """Empty where nothing is known."""
        if not self.gaps or not words:
            return ""
        text = "".join(self._gap(a, b) + self._form(a, b) for a, b in _neighbours(words))
        return text.removesuffix(_EDGE)

    def _form(self, a: str, b: str) -> str:
        return self.forms.get(f"{a} {b}") or self.forms.get(f"{_ANY} {b}", b)

    def _gap(self, a: str, b: str) -> str:
        own, *general = (self.gaps.get(key) for key in _gap_keys(a, b))
        if own is not None:
            return own
        if _EDGE in (a, b):
            return general[0] or ""
        # Between new neighbours no comma is guessed, and two Latin words are never run together.
        touching = a[-1] + b[0]
        return "" if "" in general[:2] and not (touching.isascii() and touching.isalnum()) else " "
