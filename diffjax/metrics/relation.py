"""Whether the place that an instruction states is where the block stands after the move."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from diffjax.records import Move
from diffjax.worlds.blocks.names import find_blocks

BLOCK_SIDE = 0.1524
_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "above": (0, 1), "below": (0, -1)}


def relation_holds(text: str, move: Move) -> bool:
    mentions = find_blocks(text, move.decoration)
    if len(mentions) < 2 or mentions[1].block >= len(move.positions):
        return False
    words = re.findall("[a-z]+", text[mentions[0].end : mentions[1].start].lower())
    (x, z), (lx, lz) = move.positions[move.block], move.positions[mentions[1].block]
    stated = [_DIRECTIONS[word] for word in words if word in _DIRECTIONS]
    return bool(stated) and all(a * (x - lx) + b * (z - lz) > BLOCK_SIDE / 2 for a, b in stated)
