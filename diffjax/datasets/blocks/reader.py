"""BLOCKS (Bisk, Yuret and Marcu 2016): instructions for moving one cube on a board."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from diffjax.datasets.blocks.generator import DEFAULT_TRAIN_PAIRS, make_blocks
from diffjax.datasets.blocks.marks import (
    Marks,
    blank_marks,
    digit_marks,
    lettered_marks,
    logo_marks,
)
from diffjax.datasets.blocks.renderer import SIDE, Board
from diffjax.errors import DataError
from diffjax.files.json_files import read_json_lines
from diffjax.records import Dataset, ImageRef, Move, Pair

_STEMS = {"train": "trainset", "val": "devset", "test": "testset"}


def _annotations(folder: Path, stem: str) -> Path:
    for name in (f"{stem}.json", f"{stem}.json.gz"):
        if (folder / name).is_file():
            return folder / name
    raise DataError(
        f"{folder} has neither {stem}.json nor {stem}.json.gz. Point --data at the BLOCKS "
        "folder, or get it with: diffjax download blocks --data=FOLDER"
    )


def _official_images(folder: Path, stem: str) -> dict[str, Path]:
    roots = (folder / f"{stem}.img", folder / "images" / stem, folder / stem)
    return {path.name: path for root in roots for path in sorted(root.rglob("*.png"))}


def _marks(folder: Path, decoration: str) -> Marks:
    if decoration != "logo":
        return digit_marks() if decoration == "digit" else blank_marks()
    return logo_marks(folder / "logos") if (folder / "logos").is_dir() else lettered_marks()


def _pairs(sequence: Any, images: list[ImageRef], boards: list[Board]) -> Iterator[Pair]:
    captions: dict[tuple[int, int], list[str]] = {}
    for note in sequence["notes"]:
        if note["type"] == "A0":
            captions.setdefault((note["start"], note["finish"]), []).extend(note["notes"])
    for (start, finish), texts in sorted(captions.items()):
        if not all(isinstance(text, str) for text in texts):
            raise TypeError(f"an instruction for step {start} is not text")
        before, after = boards[start].positions, boards[finish].positions
        distances = [math.dist(*places) for places in zip(before, after, strict=True)]
        decoration = sequence["decoration"]
        move = Move(decoration, distances.index(max(distances)), after)
        yield Pair(
            id=f"{sequence['filename']}:{start}",
            before=images[start],
            after=images[finish],
            captions=tuple(texts),
            group=sequence["filename"],
            move=None if decoration == "blank" else move,  # the metrics need blocks with names
        )


def _is_flat(sequence: Any) -> bool:
    """Whether all blocks stay on the board and keep their direction."""
    heights = [float(y) for state in sequence["states"] for _, y, _ in state]
    turns = {tuple(turn) for state in sequence.get("rotations", ()) for turn in state}
    return max(heights, default=0) - min(heights, default=0) < SIDE / 2 and len(turns) <= 1


def _boards(sequence: Any, marks: Marks, view: str) -> list[Board]:
    states = [tuple((float(x), float(z)) for x, _, z in state) for state in sequence["states"]]
    if any(len(state) > len(marks.images) for state in states):
        raise ValueError(f"a board has more than {len(marks.images)} blocks")
    if not all(abs(value) < 1.5 for state in states for place in state for value in place):
        raise ValueError("a block lies off the board")
    return [Board(state, tuple(range(len(state))), marks, view) for state in states]


def read_blocks(
    data: Path | None,
    decoration: str = "logo",
    view: str = "tilted",
    world_size: int = 0,
    drawn: bool = False,
) -> Dataset:
    """The annotations in `data`, or the built-in world.

    The official images are used where there are any, unless `drawn` is set or the view is
    not theirs. A gap among them is a missing image: the two looks are never mixed silently.
    """
    if data is None:
        return make_blocks(world_size or DEFAULT_TRAIN_PAIRS, decoration, view)
    files = {split: _annotations(data, stem) for split, stem in _STEMS.items()}
    official = {split: _official_images(data, stem) for split, stem in _STEMS.items()}
    drawn = drawn or view != "tilted" or not any(official.values())
    marks = _marks(data, decoration)

    decorations: set[str] = set()
    splits: dict[str, list[Pair]] = {split: [] for split in files}
    for split, path in files.items():
        expected = data / f"{_STEMS[split]}.img"
        for line, sequence in read_json_lines(path):
            try:
                decorations.add(str(sequence["decoration"]))
                if sequence["decoration"] != decoration:
                    continue
                if not _is_flat(sequence):
                    raise DataError(
                        f"{path}, line {line}: blocks are stacked or turned here. Stacks and turns "
                        "are not supported by --dataset=blocks; list the original images and their "
                        "instructions in a table of pairs instead."
                    )
                boards = _boards(sequence, marks, view)
                images: list[ImageRef] = list(boards)
                if not drawn:
                    images = [official[split].get(n, expected / n) for n in sequence["images"]]
                splits[split] += _pairs(sequence, images, boards)
            except (KeyError, IndexError, TypeError, ValueError) as error:
                problem = f"it has no {error}" if isinstance(error, KeyError) else error
                raise DataError(
                    f"{path}, line {line}: this is not a BLOCKS sequence ({problem}). "
                    "Download the file again."
                ) from error
    if decorations and decoration not in decorations:
        raise DataError(
            f"{data} holds only {' and '.join(sorted(decorations))} boards, and none for "
            f"--decoration={decoration}. Give --decoration={min(decorations)}."
        )
    provenance = (
        f"Real instructions; images drawn by diffjax from the coordinates ({view} view, "
        f"{marks.description}), so this is not the paper's experiment."
    )
    return Dataset("blocks", splits, provenance if drawn else "")
