"""Whether an instruction names the right blocks and directions on a BLOCKS board."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from diffjax.datasets.blocks.names import find_blocks
from diffjax.datasets.blocks.relation import relation_holds
from diffjax.records import Move
from diffjax.text.tokenizer import ptb_tokenize

DIRECTION_WORDS = frozenset({
    "left", "right", "above", "below", "up", "down", "top", "bottom", "upper", "lower", "under",
    "underneath", "beneath", "north", "south", "east", "west", "northeast", "northwest",
    "southeast", "southwest",
})  # fmt: skip


class _Instruction(NamedTuple):
    blocks: tuple[int, ...]  # each once, in the order in which they are first named
    words: tuple[str, ...]  # those outside the blocks' names


def judge_instruction(text: str, references: Sequence[str], move: Move) -> dict[str, float]:
    said = _read(text, move.decoration)
    others = [_read(reference, move.decoration) for reference in references]
    landmarks = {block for other in others for block in other.blocks} - {move.block}
    words = {word for other in others for word in other.words}
    return {
        "target": float(said.blocks[:1] == (move.block,)),
        "landmark": _share([block in landmarks for block in said.blocks[1:]]),
        "spatial": _share([word in words for word in said.words if word in DIRECTION_WORDS]),
        "other": _share([word in words for word in said.words]),
        "relation": float(relation_holds(text, move)),
    }


@lru_cache(maxsize=1 << 14)
def _read(text: str, decoration: str) -> _Instruction:
    mentions = find_blocks(text, decoration)
    for _, start, end in reversed(mentions):
        text = f"{text[:start]} {text[end:]}"
    words = (word for token in ptb_tokenize(text) for word in token.split("-") if word)
    return _Instruction(tuple(dict.fromkeys(mention.block for mention in mentions)), tuple(words))


def _share(hits: Sequence[bool]) -> float:
    return sum(hits) / len(hits) if hits else 0.0
