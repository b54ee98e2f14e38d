"""Reading CLEVR-Change's captions: `NP [[that is] RELATION NP] VERB`."""

import re
from dataclasses import dataclass
from functools import lru_cache

from diffjax.text.no_change import says_no_change
from diffjax.text.tokenizer import ptb_tokenize

_COLORS = ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow")
# Word -> (attribute, value), with synonyms merged.
_ATTRIBUTES = {
    **{color: ("color", color) for color in _COLORS},
    "grey": ("color", "gray"),
    **dict.fromkeys(("tiny", "small"), ("size", "small")),
    **dict.fromkeys(("big", "large"), ("size", "large")),
    **dict.fromkeys(("rubber", "matte"), ("material", "rubber")),
    **dict.fromkeys(("metal", "metallic", "shiny"), ("material", "metal")),
    **dict.fromkeys(("cube", "block"), ("shape", "cube")),
    **dict.fromkeys(("sphere", "ball"), ("shape", "sphere")),
    "cylinder": ("shape", "cylinder"),
}


def _words_for(attribute: str) -> str:
    return "|".join(word for word, (name, _) in _ATTRIBUTES.items() if name == attribute)


_BECAME = "(?:changed to|turned|became)"
_VERBS = {
    "color": rf"{_BECAME} (?:{_words_for('color')})",
    "material": rf"{_BECAME} (?:{_words_for('material')})",
    "add": "has appeared|has been added|has been newly placed",
    "drop": "has disappeared|is missing|is gone|is no longer there",
    "move": "(?:has )?moved|changed its location|is in a different location",
}
_VERB = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _VERBS.items()))
_RELATION = re.compile(
    r"\b(?:that is )?(?:in (front) of|(behind)|(?:to the |on the )?(left|right)(?: side)? of)\b"
)
_NOUN_PHRASE = re.compile(
    rf"the (?:other )?(?:(?:{_words_for('size')}) )?(?:(?:{_words_for('color')}) )?"
    rf"(?:(?:{_words_for('material')}) )?(?:{_words_for('shape')}|object|thing)"
)


@dataclass(frozen=True)
class Thing:
    """An object as a caption describes it; None where the caption does not say."""

    size: str | None = None
    color: str | None = None
    material: str | None = None
    shape: str | None = None


@dataclass(frozen=True)
class Reading:
    type: str | None  # one of CHANGE_TYPES; None where the caption states no change type
    target: Thing | None = None
    relation: str | None = None  # "front", "behind", "left" or "right"
    landmark: Thing | None = None
    grammatical: bool = False  # whether every word is where the grammar puts it


@lru_cache(maxsize=1 << 15)
def parse_caption(caption: str) -> Reading:
    """Reads what it can, since a model's captions often stray from the grammar."""
    if says_no_change(caption):
        return Reading("no_change", grammatical=True)
    text = " ".join(ptb_tokenize(caption))
    verb = _VERB.search(text)
    subject = text[: verb.start()] if verb else text
    relation = _RELATION.search(subject)
    phrases = [subject[: relation.start()], subject[relation.end() :]] if relation else [subject]
    return Reading(
        type=verb.lastgroup if verb else None,
        target=_thing(phrases[0]),
        relation=next(filter(None, relation.groups())) if relation else None,
        landmark=_thing(phrases[1]) if relation else None,
        grammatical=verb is not None
        and verb.end() == len(text)
        and all(_NOUN_PHRASE.fullmatch(phrase.strip()) for phrase in phrases),
    )


def _thing(phrase: str) -> Thing:
    """Where an attribute is given twice, the first value counts."""
    return Thing(**dict(_ATTRIBUTES[w] for w in reversed(phrase.split()) if w in _ATTRIBUTES))
