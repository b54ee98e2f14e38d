import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.datasets.blocks.names import LOGOS, block_name, find_blocks, rename_blocks


def named(text, decoration):
    return [block_name(mention.block, decoration) for mention in find_blocks(text, decoration)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Nudge Burger King toward Coca-Cola", ["burger king", "coca cola"]),
        ("coke, MERCEDES, Stella", ["coca cola", "mercedes benz", "stella artois"]),
        ("heinekin by nividia by Buger Kind", ["heineken", "nvidia", "burger king"]),
        ("nudge Target up past UPS", ["target", "ups"]),
        ("McDonald’s, mcdonald 's", ["mcdonalds", "mcdonalds"]),
        ("the larger kind stacks up, and shall still start at the border", []),
    ],
)
def test_logos_are_found_as_whole_names(text, names):
    assert named(text, "logo") == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("nudge block 7 to 2 spaces left of 12", ["7", "12"]),
        ("nudge the block 2 spaces left", []),
        ("nudge block two one row above block one", ["2", "1"]),
        ("the 3 box goes 1 block from the 1 block", ["3", "1"]),
        ("nudge 4 by 3 empty block-lengths, or 2 blocks, past 20's edge", ["4", "20"]),
        ("9 goes 1.5 or 1/2 or 2 1/2 rows off, 2nd of 21, between the two", ["9"]),
        ("#5 goes between the 3 and 4 blocks", ["5", "3", "4"]),
    ],
)
def test_digits_are_told_from_counts(text, names):
    assert named(text, "digit") == names


@pytest.mark.parametrize(
    ("text", "renamed"),
    [
        ("Nudge HP's edge, 2 up!", "Nudge mcdonalds's edge, 2 up!"),
        ("Nudge McDonald's left of Coke.", "Nudge mercedes benz left of esso."),
        ("at McDonald's top left corner", "at mercedes benz's top left corner"),
        ("at Adidas' edge", "at bmw's edge"),
    ],
)
def test_renaming_keeps_possessives_and_the_rest(text, renamed):
    assert rename_blocks(text, [*range(1, 20), 0], "logo") == renamed


@given(st.permutations(range(20)), st.sampled_from(["logo", "digit"]))
def test_renaming_is_undone_by_the_inverse(mapping, decoration):
    names = [block_name(index, decoration) for index in range(len(LOGOS))]
    text = " and ".join(f"the {name} block 2 spaces up" for name in names)
    renamed = rename_blocks(text, mapping, decoration)
    assert [mention.block for mention in find_blocks(renamed, decoration)] == mapping
    assert rename_blocks(renamed, [mapping.index(i) for i in range(20)], decoration) == text
