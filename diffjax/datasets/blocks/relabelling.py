"""The same moves on boards whose marks are shuffled: for training, and for an honest test.

BLOCKS's finished figures run in alphabetical order, so position alone gives names away.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from diffjax.datasets.blocks.names import LOGOS, rename_blocks
from diffjax.datasets.blocks.renderer import Board
from diffjax.records import ImageRef, Pair

_OPPOSITES = {"left": "right", "right": "left", "east": "west", "west": "east"}
_SIDE = re.compile(r"(?:\b|(?<=north)|(?<=south))(left|right|east|west)", re.IGNORECASE)
# "right above" means "directly above", on whichever side.
_NOT_A_SIDE = re.compile(r" (?:next|above|below|under|beneath|beside|on top|against)", re.I)


def _shuffle(pair: Pair, purpose: str) -> list[int]:
    """One shuffle a sequence, so that consecutive pairs still share an image."""
    return random.Random(f"{purpose} {pair.group}").sample(range(len(LOGOS)), len(LOGOS))


def _redraw(pair: Pair, shuffle: Sequence[int], mirrored: bool = False) -> Pair:
    def redrawn(board: ImageRef) -> Board:
        assert isinstance(board, Board)
        positions = tuple((-x, z) for x, z in board.positions) if mirrored else board.positions
        return replace(board, positions=positions, labels=tuple(shuffle[i] for i in board.labels))

    return replace(pair, before=redrawn(pair.before), after=redrawn(pair.after))


def mirror_instruction(text: str) -> str:
    def opposite(match: re.Match[str]) -> str:
        word, earlier = match[1].lower(), text[: match.start()].lower()
        names_a_side = earlier.endswith(("the ", "and ", "upper ", "lower ", "top ", "bottom "))
        if word == "right" and not names_a_side and _NOT_A_SIDE.match(text, match.end()):
            return word
        return _OPPOSITES[word]

    return _SIDE.sub(opposite, text)


def shuffled_copies(pairs: Sequence[Pair], copies: int, mirror: bool = False) -> list[Pair]:
    """Training copies of drawn pairs, with instructions to match; `mirror` flips every other."""
    result = []
    for copy in range(copies):
        mirrored = mirror and copy % 2 == 0
        for pair in pairs:
            assert pair.move is not None
            shuffle = _shuffle(pair, f"copy {copy}")
            texts = [rename_blocks(text, shuffle, pair.move.decoration) for text in pair.captions]
            captions = tuple(map(mirror_instruction, texts) if mirrored else texts)
            redrawn = _redraw(pair, shuffle, mirrored)
            result.append(replace(redrawn, id=f"{pair.id}#{copy}", captions=captions, move=None))
    return result


def relabel(pair: Pair) -> Pair:
    """A drawn test pair with shuffled marks. Its references keep the original names."""
    return _redraw(pair, _shuffle(pair, "test"))


def restore_names(caption: str, pair: Pair) -> str:
    """Translates a caption of `relabel(pair)` back to the names of `pair`."""
    assert pair.move is not None
    shuffle = _shuffle(pair, "test")
    inverse = [shuffle.index(i) for i in range(len(shuffle))]
    return rename_blocks(caption, inverse, pair.move.decoration)
