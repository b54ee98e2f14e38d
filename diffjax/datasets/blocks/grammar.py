"""Instructions for a move in the built-in world."""

import random

from diffjax.datasets.blocks.names import block_name

# By (steps right, steps away) from the landmark; the first wording is the most common.
RELATIONS = {
    (-1, 0): ("to the left of", "directly left of", "west of"),
    (1, 0): ("to the right of", "directly right of", "east of"),
    (0, 1): ("above", "directly above", "north of"),
    (0, -1): ("below", "directly below", "south of"),
    (-1, 1): ("above and to the left of", "diagonally above and left of", "northwest of"),
    (1, 1): ("above and to the right of", "diagonally above and right of", "northeast of"),
    (-1, -1): ("below and to the left of", "diagonally below and left of", "southwest of"),
    (1, -1): ("below and to the right of", "diagonally below and right of", "southeast of"),
}
_TEMPLATES = {
    "Move {target} {relation} {landmark}.": 5,
    "Place {target} {relation} {landmark}.": 2,
    "Put {target} {relation} {landmark}.": 1,
    "Slide {target} so it is {relation} {landmark}.": 1,
    "Take {target} and put it {relation} {landmark}.": 1,
}


def instruction(
    target: int, landmark: int, offset: tuple[int, int], decoration: str, rng: random.Random
) -> str:
    short = "{}" if decoration == "logo" else "block {}"
    phrase = rng.choices(["the {} block", "the {} cube", short], [4, 1, 1])[0]
    template = rng.choices(list(_TEMPLATES), list(_TEMPLATES.values()))[0]
    return template.format(
        target=phrase.format(block_name(target, decoration)),
        landmark=phrase.format(block_name(landmark, decoration)),
        relation=rng.choices(RELATIONS[offset], [3, 1, 1])[0],
    )
