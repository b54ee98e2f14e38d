"""The names of the blocks, and finding them in instructions as people write them."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

LOGOS = (
    "adidas", "bmw", "burger king", "coca cola", "esso", "heineken", "hp", "mcdonalds",
    "mercedes benz", "nvidia", "pepsi", "shell", "sri", "starbucks", "stella artois", "target",
    "texaco", "toyota", "twitter", "ups",
)  # fmt: skip
NUMBER_WORDS = (
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
    "twenty",
)  # fmt: skip

# Shortenings, and misspellings that are too far from the name for the similarity test below.
_OTHER_WORDS = {
    "bmw": "bmaw bmv bmws bmx bwm mbw beemer",
    "burger king": "bk burgerking",
    "coca cola": "coke cocacola coco cocoa cocal",
    "esso": "esoo essp essso",
    "heineken": "heinikin hienikin",
    "hp": "hps hewlett hewlitt packard",
    "mcdonalds": "mcd",
    "mercedes benz": "benzs",
    "nvidia": "invida nivida",
    "pepsi": "pepesi pepso",
    "shell": "shel shells",
    "sri": "sir siri srei sris",
    "stella artois": "stellois",
    "texaco": "texas",
    "twitter": "tweeter twit",
    "ups": "upss",
}
_LOGO_OF_WORD = {
    word: block
    for block, name in enumerate(LOGOS)
    for word in f"{name} {_OTHER_WORDS.get(name, '')}".split()
}
_LONG_WORDS = [word for name in LOGOS for word in name.split() if len(word) >= 6]
_LOOKALIKES = frozenset(["stacks", "larger"])
# Ordinary words, or nearly, that belong to a name only straight after its first word.
_SECOND_WORD = {
    LOGOS.index(name): re.compile(rf"[ -]+(?:{words})\b", re.IGNORECASE)
    for name, words in {
        "burger king": "kind|knight",
        "coca cola": "coals?|a-cola",
        "mercedes benz": "bens",
        "stella artois": "ars",
    }.items()
}
# The 's of "McDonald's" is part of the name, except in "McDonald's left edge".
_OWN_S = re.compile(
    r" ?['’]s\b(?!(?:[ -]+(?:left|right|top|bottom|upper|lower|hand))*"
    r"[ -]+(?:edge|corner|side|face|row|column))",
    re.IGNORECASE,
)
_NAMES_WITH_S = (LOGOS.index("mcdonalds"), LOGOS.index("starbucks"))

_NUMBER = re.compile(
    rf"(?<!\d)(?<!\d[./])(?:(?:20|1\d|[1-9])(?![./]?\d)|\b(?:{'|'.join(NUMBER_WORDS)}))(?![a-z%])",
    re.IGNORECASE,
)
_BLOCK = r"(?:block|box|cube|tile)"
_UNIT = r"(?:space|row|column|place|spot|position|length|width|unit|square|step|inch|degree|side)"
_ADJECTIVES = r"(?:[ -]+(?:empty|open|full|whole|more|blank|intervening|additional))*"
_LABELLED = re.compile(rf"(?:\b(?:{_BLOCK}(?:e?s)?|number(?:ed)?)|#)\s*$")
_ARTICLE = re.compile(r"\bthe\s+(?:\d+(?:,|,? and)\s+)*$")
_MEASURE = re.compile(rf"{_ADJECTIVES}(?:[ -]+{_BLOCK}(?:'?s)?)?[ -]+{_UNIT}(?P<plural>e?s)?\b")
_COUNT_OF_BLOCKS = re.compile(rf"{_ADJECTIVES}[ -]+{_BLOCK}(?P<plural>e?s)?\b")
_FRACTION = re.compile(r"[ -]+(?:and (?:a|one)[ -]half|\d/\d)")


class Mention(NamedTuple):
    """One name of a block: `text[start:end]`."""

    block: int
    start: int
    end: int


def block_name(index: int, decoration: str) -> str:
    return LOGOS[index] if decoration == "logo" else str(index + 1)


def find_blocks(text: str, decoration: str) -> list[Mention]:
    """Every block that the text names, in reading order."""
    return list(_find_logos(text) if decoration == "logo" else _find_digits(text))


def rename_blocks(text: str, mapping: Sequence[int], decoration: str) -> str:
    """The text with each name of block i replaced by the full name of block `mapping[i]`."""
    for block, start, end in reversed(find_blocks(text, decoration)):
        name, rest = block_name(mapping[block], decoration), text[end:]
        if text[end - 1] in "sS" and not name.endswith("s") and re.match(r"['’]\s", rest):
            rest = f"{rest[0]}s{rest[1:]}"  # "Adidas' edge" becomes "bmw's edge"
        text = text[:start] + name + rest
    return text


def _find_logos(text: str) -> list[Mention]:
    mentions: list[Mention] = []
    for word in re.finditer(r"[A-Za-z]+", text):
        block = _logo_of(word[0].lower())
        if block is None:
            continue
        start, end = word.span()
        if block in _SECOND_WORD and (second := _SECOND_WORD[block].match(text, end)):
            end = second.end()
        elif block in _NAMES_WITH_S and word[0][-1] not in "sS" and (s := _OWN_S.match(text, end)):
            end = s.end()
        last = mentions[-1] if mentions else None
        if last and last.block == block and not text[last.end : start].strip(" -"):
            start = mentions.pop().start
        mentions.append(Mention(block, start, end))
    return mentions


@lru_cache(maxsize=1 << 14)
def _logo_of(word: str) -> int | None:
    if word in _LOGO_OF_WORD:
        return _LOGO_OF_WORD[word]
    if len(word) < 5 or word in _LOOKALIKES:
        return None
    similar = difflib.get_close_matches(word, _LONG_WORDS, n=1, cutoff=0.8)
    return _LOGO_OF_WORD[similar[0]] if similar else None


def _find_digits(text: str) -> Iterator[Mention]:
    for number in _NUMBER.finditer(text):
        word, (start, end) = number[0].lower(), number.span()
        value = int(word) if word.isdigit() else NUMBER_WORDS.index(word) + 1
        before, after = text[max(0, start - 40) : start].lower(), text[end : end + 60].lower()
        if _is_name(value, word.isdigit(), before, after):
            yield Mention(value - 1, start, end)


def _is_name(value: int, in_digits: bool, before: str, after: str) -> bool:
    """Tells "block 2" and "the 2 block" from "2 spaces left" and "between the two"."""
    labelled = bool(_LABELLED.search(before))
    introduced = labelled or (in_digits and bool(_ARTICLE.search(before)))
    if measure := _MEASURE.match(after):
        return introduced and value > 1 and not measure["plural"]
    if count := _COUNT_OF_BLOCKS.match(after):
        if labelled:
            return "number" in before[-10:] or (value > 1 and not count["plural"])
        return introduced or (value > 1 and not count["plural"])
    if _FRACTION.match(after):
        return labelled and in_digits
    # Small number words are mostly counts and pronouns: "the other one", "slide it over two".
    return labelled or in_digits or value > 6
