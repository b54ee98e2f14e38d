from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.datasets.blocks.config import BlocksConfig
from diffjax.datasets.blocks.metrics import judge_instruction
from diffjax.datasets.blocks.relation import BLOCK_SIDE, relation_holds
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.records import Move

# Adidas has moved to the north-west corner of BMW, with Burger King far below it,
# Coca-Cola far to its right, and Esso beyond BMW on the same diagonal.
CELLS = [(0, 0), (1.1, -1.1), (0, -4), (5, 0), (2.2, -2.2)]
MOVE = Move("logo", 0, tuple((x * BLOCK_SIDE, z * BLOCK_SIDE) for x, z in CELLS))
OWN = {"task_metrics": BlocksConfig().metrics, "decisive": BlocksConfig.decisive_metrics}
REFERENCES = ["Nudge Adidas above Burger King.", "Left of Coke, put Adidas."]


def test_scores_of_an_instruction():
    text = "nudge addidas left of coca-cola and under bmw"
    assert judge_instruction(text, REFERENCES, MOVE) == {
        "target": 1, "landmark": 0.5, "spatial": 0.5, "other": 0.6, "relation": 0
    }  # fmt: skip


def test_naming_no_block_earns_nothing():
    assert not any(judge_instruction("hello", ["goodbye"], MOVE).values())


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("left of Coke", "right of Coke"),
        ("right on top of Burger King", "underneath Burger King"),
        ("north-west of BMW", "northeast of BMW"),
        ("up and to the left of BMW", "to the left of BMW"),
        ("above Burger King and left of Coke", "above Burger King and right of Coke"),
        ("in the same row as Coke", "in the same column as Coke"),
        ("above BMW, then slide it left", "above BMW, then slide it right"),
        ("under Esso, then left of Coke", "left of Coke, then under Esso"),
        ("next to BMW", "next to Coke"),
        ("so that BMW is between it and Esso", "so that Esso is between it and BMW"),
        ("so that Coke is to the right of it", "so that Coke is to its left"),
        ("left of BMW, then up one", "left of BMW, then down one"),
        ("in line with Coke", "between BMW and Esso"),
        ("so its right edge faces Coke's left edge", "so its left edge faces Coke's left edge"),
        (
            "so its lower right corner meets the upper left corner of the BMW cube",
            "so its lower left corner meets the upper left corner of the BMW cube",
        ),
        ("west of Coke", "two spaces west"),
        ("above Burger King", "above Twitter"),
    ],
)
def test_relations(true, false):
    assert relation_holds(f"Nudge the Adidas block {true}.", MOVE)
    assert not relation_holds(f"Nudge the Adidas block {false}.", MOVE)


def test_relation_on_digit_boards_and_with_the_landmark_first():
    move = replace(MOVE, decoration="digit")
    assert relation_holds("nudge 1 to 2 spaces left of block 4", move)
    assert relation_holds("Above block 3, put block 1", move)
    assert relation_holds("nudge block 2 between blocks 1 and 5", replace(move, block=1))


@given(st.lists(st.sampled_from(["@1", "\0", "7", "its", "left", "between", "and", "'s", "."])))
def test_text_that_names_no_landmark_has_no_relation(words):
    assert not relation_holds(" ".join(["adidas", *words]), MOVE)


def test_a_wrong_target_or_landmark_is_a_mistake(make_pairs):
    captions = ["adidas left of coke", "bmw left of coke", "adidas left of esso"]
    pairs = make_pairs([REFERENCES] * 3, move=[MOVE] * 3)
    faults = evaluate_captions(pairs, captions, use_java=False, **OWN).faults
    assert list(map(bool, faults)) == [False, True, True]


@pytest.mark.parametrize("decoration", ["logo", "digit"])
def test_peoples_instructions_hold_on_their_own_boards_only(real_blocks, decoration):
    pairs = real_blocks("dev", decoration)

    def rate(boards):
        rows = zip(pairs, boards, strict=True)
        held = [relation_holds(text, board.move) for pair, board in rows for text in pair.captions]
        return sum(held) / len(held)

    assert rate(pairs) > 0.85
    assert rate(pairs[40:] + pairs[:40]) < 0.25


def test_a_person_against_the_other_eight(real_blocks):
    pairs = real_blocks("test", "logo")
    summaries = [
        evaluate_captions(
            [replace(p, captions=p.captions[:i] + p.captions[i + 1 :]) for p in pairs],
            [p.captions[i] for p in pairs],
            metrics=("bleu", "cider"),
            use_java=False,
            **OWN,
        ).summary
        for i in range(9)
    ]
    expected = {"bleu4": 0.45, "cider": 1.01, "target": 0.97, "landmark": 0.87}
    means = {key: sum(summary[key] for summary in summaries) / 9 for key in expected}
    assert means == pytest.approx(expected, abs=0.02)
