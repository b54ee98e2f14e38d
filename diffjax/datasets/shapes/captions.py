"""Captions in CLEVR-Change's grammar: NP [[that is] REL NP] VERB."""

from collections.abc import Sequence
from random import Random

from diffjax.datasets.shapes.scene import Solid

CAPTIONS_PER_PAIR = 5

_WORDS = {
    "small": ("small", "tiny"),
    "large": ("large", "big"),
    "rubber": ("rubber", "matte"),
    "metal": ("metal", "metallic", "shiny"),
    "cube": ("cube", "block"),
    "sphere": ("sphere", "ball"),
}
_BECAME = ("changed to", "turned", "became")
_VERBS = {
    "color": _BECAME,
    "material": _BECAME,
    "add": ("has appeared", "has been added", "has been newly placed"),
    "drop": ("has disappeared", "is missing", "is gone", "is no longer there"),
    "move": ("moved", "changed its location", "is in a different location"),
}
_NO_CHANGE = (
    "the scene remains the same",
    "no change has occurred",
    "nothing was modified",
    "nothing has changed",
    "the two scenes seem identical",
    "there is no change",
    "no change was made",
    "there is no difference",
    "the scene is the same as before",
)
# How often a noun phrase gives size, colour, material and shape, which lead Solid's fields.
_MENTIONED = (0.6, 0.85, 0.6, 0.85)
_WITH_LANDMARK = 0.25


def write_captions(
    change: str, old: Solid, new: Solid, others: Sequence[Solid], random: Random
) -> tuple[str, ...]:
    """Different captions for the change of `old` into `new`, among solids that stay as they are."""
    if change == "no_change":
        return tuple(random.sample(_NO_CHANGE, CAPTIONS_PER_PAIR))
    landmark = min(others, key=lambda other: (other.x - old.x) ** 2 + (other.y - old.y) ** 2)
    beside_landmark = [old, *(other for other in others if other is not landmark)]
    captions: dict[str, None] = {}
    while len(captions) < CAPTIONS_PER_PAIR:
        words = [_noun_phrase(old, others, random)]
        if random.random() < _WITH_LANDMARK:
            words += ["that is"] * (random.random() < 0.7)
            words.append(_relation(old, landmark, random))
            words.append(_noun_phrase(landmark, beside_landmark, random))
        words.append(random.choice(_VERBS[change]))
        if change in ("color", "material"):
            words.append(_word(getattr(new, change), random))
        captions[" ".join(words)] = None
    return tuple(captions)


def _word(value: str, random: Random) -> str:
    return random.choice(_WORDS[value]) if value in _WORDS else value


def _noun_phrase(solid: Solid, others: Sequence[Solid], random: Random) -> str:
    """Words that fit this solid and none of the others."""
    fields = [field for field, share in enumerate(_MENTIONED) if random.random() < share]
    said = {solid[field] for field in fields}
    if any(said.issubset(other[:4]) for other in others):
        fields = sorted({*fields, 1, 3})  # no two solids of a scene share colour and shape
    words = [_word(solid[:4][field], random) for field in fields]
    if 3 not in fields:
        words.append(random.choice(("object", "thing")))
    return " ".join(["the", *words])


def _relation(solid: Solid, landmark: Solid, random: Random) -> str:
    """The plainest relation between the two, as the first image's camera sees them."""
    right, away = solid.x - landmark.x, solid.y - landmark.y
    if abs(away) > abs(right):
        return "behind" if away > 0 else "in front of"
    phrase = random.choice(("{} of", "to the {} of", "on the {} side of"))
    return phrase.format("right" if right > 0 else "left")
