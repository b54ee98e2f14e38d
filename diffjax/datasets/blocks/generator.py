"""The built-in blocks world: scattered cubes, moved one at a time next to another."""

import random
from collections.abc import Iterator

from diffjax.datasets.blocks.grammar import RELATIONS, instruction
from diffjax.datasets.blocks.marks import digit_marks, lettered_marks
from diffjax.datasets.blocks.names import LOGOS
from diffjax.datasets.blocks.renderer import SIDE, Board
from diffjax.records import Dataset, Move, Pair

DEFAULT_TRAIN_PAIRS = 1600
_MOVES_PER_BOARD = 10
_INSTRUCTIONS_PER_MOVE = 6
_SPACING = 1.09 * SIDE  # between neighbours in BLOCKS's finished figures
_Place = tuple[float, float]


def _is_free(place: _Place, others: list[_Place], gap: float) -> bool:
    on_board = max(map(abs, place)) <= 1
    return on_board and all(max(abs(place[0] - x), abs(place[1] - z)) >= gap for x, z in others)


def _scatter(count: int, rng: random.Random) -> list[_Place]:
    places: list[_Place] = []
    while len(places) < count:
        place = (round(rng.uniform(-1, 1), 4), round(rng.uniform(-1, 1), 4))
        if _is_free(place, places, 1.4 * SIDE):
            places.append(place)
    return places


def _moves(name: str, decoration: str, view: str) -> Iterator[Pair]:
    rng = random.Random(name)
    marks = lettered_marks() if decoration == "logo" else digit_marks()
    places = _scatter(rng.randint(len(LOGOS) - 2, len(LOGOS)), rng)
    labels = tuple(range(len(places)))
    step = 0
    while True:
        target, landmark = rng.sample(labels, 2)
        offset = rng.choices(list(RELATIONS), [3, 3, 3, 3, 1, 1, 1, 1])[0]
        x, z = places[landmark]
        goal = (round(x + offset[0] * _SPACING, 4), round(z + offset[1] * _SPACING, 4))
        # No other cube is as close as the landmark, so that one instruction is plainly best.
        others = [place for i, place in enumerate(places) if i != landmark]
        if not _is_free(goal, others, 1.6 * SIDE):
            continue
        before = Board(tuple(places), labels, marks, view)
        places[target] = goal
        yield Pair(
            id=f"{name}:{step}",
            before=before,
            after=Board(tuple(places), labels, marks, view),
            captions=tuple(
                instruction(target, landmark, offset, decoration, rng)
                for _ in range(_INSTRUCTIONS_PER_MOVE)
            ),
            group=name,
            move=Move(decoration, target, tuple(places)),
        )
        step += 1


def make_blocks(
    train_pairs: int = DEFAULT_TRAIN_PAIRS, decoration: str = "logo", view: str = "tilted"
) -> Dataset:
    """Each board is seeded by its split and number, so no two splits share one."""
    sizes = {
        "train": train_pairs,
        "val": min(50, max(2, train_pairs // 4)),
        "test": min(100, max(2, train_pairs // 4)),
    }
    splits: dict[str, list[Pair]] = {split: [] for split in sizes}
    for split, size in sizes.items():
        for first in range(0, size, _MOVES_PER_BOARD):
            moves = _moves(f"{split}_{first // _MOVES_PER_BOARD}", decoration, view)
            splits[split] += [next(moves) for _ in range(min(_MOVES_PER_BOARD, size - first))]
    provenance = "Generated data: diffjax drew the boards and wrote the instructions."
    return Dataset("blocks", splits, provenance)
