"""Seeded held-out splits for data that comes without them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from diffjax.records import SPLITS, ImageRef, Pair

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 2_000  # more would slow every validation and hardly narrow the intervals
_FEWEST_GROUPS = 5  # resampling fewer groups than this gives meaningless intervals


def complete_splits(
    given: Mapping[str, Sequence[Pair]], seed: int
) -> tuple[dict[str, list[Pair]], list[str]]:
    """Every split, with an empty val or test taken out of train, and notes on what was done."""
    splits = {split: list(given.get(split, ())) for split in SPLITS}
    wanted = [split for split in ("test", "val") if not splits[split]]
    train = splits["train"]
    notes = []
    if wanted and len(train) > len(wanted):
        held_out, cut = _hold_out(train, wanted, seed)
        for split, indices in held_out.items():
            splits[split] = [train[index] for index in sorted(indices)]
        taken = {index for indices in held_out.values() for index in indices}
        splits["train"] = [pair for index, pair in enumerate(train) if index not in taken]
        sizes = " and ".join(f"{len(splits[s]):,} for {s}" for s in reversed(wanted))
        notes.append(f"of {len(train):,} pairs, a split with seed {seed} holds out {sizes}")
        if cut:
            notes.append(
                "the pairs are so linked by shared images that some images are in two splits; "
                "held-out scores may be too high"
            )
    return {split: _with_groups(pairs) for split, pairs in splits.items()}, notes


def _linked_groups(pairs: Sequence[Pair]) -> list[list[int]]:
    """The indices of pairs that share an image, directly or through other pairs (union-find)."""
    parent = list(range(len(pairs)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    first_use: dict[ImageRef, int] = {}
    for index, pair in enumerate(pairs):
        for image in (pair.before, pair.after):
            parent[root(index)] = root(first_use.setdefault(image, index))
    groups: dict[int, list[int]] = {}
    for index in range(len(pairs)):
        groups.setdefault(root(index), []).append(index)
    return list(groups.values())


def _hold_out(
    pairs: Sequence[Pair], wanted: Sequence[str], seed: int
) -> tuple[dict[str, list[int]], bool]:
    """The indices for each wanted split, and whether a linked group had to be cut."""

    def shuffled(group: list[int]) -> bytes:
        # Drawn from the ids, so that sorting the rows or moving the folder changes nothing.
        return hashlib.sha256(f"{seed}:{min(pairs[i].id for i in group)}".encode()).digest()

    target = max(1, min(MAX_HELD_OUT, round(HELD_OUT_SHARE * len(pairs))))
    groups = sorted(_linked_groups(pairs), key=shuffled)
    largest = max(groups, key=len)  # always stays in train
    groups.remove(largest)
    held_out: dict[str, list[int]] = {split: [] for split in wanted}
    unused = []
    for group in groups:
        emptiest = min(held_out.values(), key=len)
        if len(emptiest) < target and len(emptiest) + len(group) <= 1.25 * target:
            emptiest.extend(group)
        else:
            unused.append(group)
    unused.sort(key=len, reverse=True)
    cut = False
    for indices in held_out.values():
        if not indices and unused:
            indices.extend(unused.pop())
        elif not indices:
            # Neighbouring rows of a sequence stay together, so that only one image is shared.
            indices.extend(largest[-target:])
            del largest[-target:]
            cut = True
    return held_out, cut


def _with_groups(pairs: list[Pair]) -> list[Pair]:
    groups = _linked_groups(pairs)
    if _FEWEST_GROUPS <= len(groups) < len(pairs):
        for group in groups:
            name = min(pairs[index].id for index in group)
            for index in group:
                pairs[index] = replace(pairs[index], group=pairs[index].group or name)
    return pairs
