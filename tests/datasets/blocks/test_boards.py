import numpy as np
import pytest

from diffjax.datasets.blocks.config import BlocksConfig
from diffjax.datasets.blocks.generator import make_blocks
from diffjax.datasets.blocks.marks import digit_marks, lettered_marks
from diffjax.datasets.blocks.names import LOGOS, find_blocks
from diffjax.datasets.blocks.relabelling import (
    mirror_instruction,
    relabel,
    restore_names,
    shuffled_copies,
)
from diffjax.datasets.blocks.renderer import Board
from diffjax.metrics.evaluation import evaluate_captions


def scored(pairs, captions):
    options = {"metrics": ("bleu",), "use_java": False, "task_metrics": BlocksConfig().metrics}
    return evaluate_captions(pairs, captions, **options).summary


@pytest.mark.parametrize("decoration", ["logo", "digit"])
def test_generated_instructions_are_true(decoration):
    pairs = make_blocks(60, decoration).splits["train"]
    captions = [pair.captions[0] for pair in pairs]
    scores = scored(pairs, captions)
    assert (scores["target"], scores["landmark"], scores["relation"]) == (1, 1, 1)


def test_the_world_is_seeded_and_its_splits_share_no_board():
    world = make_blocks(40)
    assert world == make_blocks(40) and "Generated" in world.provenance
    train, val, test = ({p.before.key for p in pairs} for pairs in world.splits.values())
    assert not (train & val or train & test or val & test)


@pytest.mark.parametrize("view", ["tilted", "top"])
def test_x_runs_right_and_z_up_the_picture(view):
    def centre(x, z):
        pixels = np.asarray(Board(((x, z),), (0,), lettered_marks(), view).load()).astype(int)
        return np.argwhere(pixels[..., 0] - pixels[..., 2] > 150).mean(0)

    assert centre(0.5, 0)[1] > centre(0, 0)[1] + 30
    assert centre(0, 0.5)[0] < centre(0, 0)[0] - 30


@pytest.mark.parametrize("marks", [lettered_marks, digit_marks])
def test_every_mark_looks_different_and_has_its_own_key(marks):
    boards = [Board(((0, 0),), (label,), marks()) for label in range(20)]
    assert len({b.load().tobytes() for b in boards}) == len({b.key for b in boards}) == 20


def test_a_shuffled_copy_names_the_mark_that_now_moves():
    pairs = make_blocks(20).splits["train"]
    copies = shuffled_copies(pairs, 2, mirror=True)
    assert len(copies) == 40
    for i, (pair, copy) in enumerate(zip(pairs * 2, copies, strict=True)):
        moved = pair.move.block
        assert find_blocks(copy.captions[0], "logo")[0].block == copy.after.labels[moved]
        assert copy.after.labels != pair.after.labels
        assert (
            copy.after.positions[moved][0] == (-1 if i < 20 else 1) * pair.move.positions[moved][0]
        )
    assert copies[0].after == copies[1].before


def test_the_relabelled_test_rewards_reading_marks_and_not_guessing_from_position():
    pairs = make_blocks(200).splits["test"]

    def target(label_of):
        texts = [restore_names(f"move the {LOGOS[label_of(p)]} block", p) for p in pairs]
        return scored(pairs, texts)["target"]

    assert target(lambda pair: relabel(pair).after.labels[pair.move.block]) == 1
    assert target(lambda pair: pair.move.block) < 0.2


@pytest.mark.parametrize(
    ("text", "mirrored"),
    [
        ("Put it northwest of UPS, on the left", "Put it northeast of UPS, on the right"),
        (
            "at least right above the upper right corner",
            "at least right above the upper left corner",
        ),
    ],
)
def test_mirroring_swaps_sides_only(text, mirrored):
    assert mirror_instruction(text) == mirrored
