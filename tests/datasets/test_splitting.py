from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.datasets.splitting import complete_splits
from diffjax.records import Pair


def chains(*lengths):
    """Sequences in which each pair's second image is the next pair's first."""
    return [
        Pair(f"{chain}:{step}", Path(f"{chain}_{step}"), Path(f"{chain}_{step + 1}"), ("x",))
        for chain, length in enumerate(lengths)
        for step in range(length)
    ]


def sizes(splits):
    return [len(pairs) for pairs in splits.values()]


def ids(pairs):
    return {pair.id for pair in pairs}


def test_a_tenth_each_is_held_out_by_the_seed_alone():
    pairs = chains(*[1] * 30)
    splits, _ = complete_splits({"train": pairs}, seed=0)
    assert sizes(splits) == [24, 3, 3]
    assert ids(complete_splits({"train": pairs[::-1]}, seed=0)[0]["test"]) == ids(splits["test"])
    assert ids(complete_splits({"train": pairs}, seed=1)[0]["test"]) != ids(splits["test"])


@pytest.mark.parametrize("split", ["val", "test"])
def test_a_given_split_is_kept(split):
    pairs = chains(*[1] * 35)
    splits, _ = complete_splits({"train": pairs[5:], split: pairs[:5]}, seed=0)
    assert splits[split] == pairs[:5]
    assert sorted(sizes(splits)) == [3, 5, 27]


def test_linked_pairs_are_resampled_together():
    splits, _ = complete_splits({"train": chains(*[3] * 60)}, seed=0)
    assert {pair.group for pair in splits["test"]} == {i for i in ids(splits["test"]) if ":0" in i}


@given(st.lists(st.integers(1, 30), min_size=1, max_size=20).filter(lambda n: sum(n) >= 3))
def test_no_split_is_empty_and_images_are_shared_only_when_they_must_be(lengths):
    pairs = chains(*lengths)
    splits, notes = complete_splits({"train": pairs}, seed=0)
    assert min(sizes(splits)) > 0
    assert sorted(p.id for part in splits.values() for p in part) == sorted(ids(pairs))
    images = [{i for p in part for i in (p.before, p.after)} for part in splits.values()]
    shared = sum(map(len, images)) > len(set().union(*images))
    assert shared == (len(lengths) < 3) == any("two splits" in note for note in notes)


def split_by_id(pairs, seed=0):
    splits, _ = complete_splits({"train": pairs}, seed)
    return {pair.id: split for split, part in splits.items() for pair in part}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("length", [1, 3])
def test_a_pair_keeps_its_split_when_rows_are_added(seed, length):
    few, more = (split_by_id(chains(*[length] * count), seed) for count in (180, 198))
    assert few.items() <= more.items()
    assert all(8 <= list(few.values()).count(split) / length <= 30 for split in ("val", "test"))


def test_the_pairs_of_a_group_stay_together_as_it_grows():
    pairs = [replace(p, group=f"scene {n % 40}") for n, p in enumerate(chains(*[1] * 240))]
    few, more = split_by_id(pairs[80:]), split_by_id(pairs)
    assert few.items() <= more.items()
    assert len({(pair.group, more[pair.id]) for pair in pairs}) == 40


def test_held_out_splits_stop_growing(monkeypatch):
    monkeypatch.setattr("diffjax.datasets.splitting.MAX_HELD_OUT", 5)
    assert sizes(complete_splits({"train": chains(*[1] * 200)}, seed=0)[0]) == [190, 5, 5]
