"""Seeded held-out splits for data that comes without them."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from diffjax.datasets.copies import originals_of
from diffjax.files.problems import some
from diffjax.records import SPLITS, Dataset, Pair

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 2_000  # more would slow every validation and hardly narrow the intervals
_FEWEST_TO_DRAW = 50  # with fewer pairs, chance would often leave one or none in a split
_FEWEST_GROUPS = 5  # resampling fewer groups than this gives meaningless intervals

HeldOut = tuple[dict[str, list[int]], bool]
"""The indices for each wanted split, and whether a linked group had to be cut."""

HoldOut = Callable[[Sequence[Pair], Sequence[str], int], HeldOut]
"""Chooses among pairs, for the wanted splits, by a seed."""


def drawn(
    pairs: Sequence[Pair],
    wanted: Sequence[str],
    seed: int,
    find_originals: Callable[[Sequence[Pair]], Sequence[int]] = originals_of,
    is_eligible: Callable[[Pair], bool] = lambda _: True,
) -> HeldOut:
    """Pairs that share an image or a group, or are copies, are held out together or not at all."""
    originals = find_originals(pairs)
    links = [(p.before, p.after, p.group or None, i) for p, i in zip(pairs, originals, strict=True)]

    def name_of(group: list[int]) -> str:
        # Names, so that sorting the rows or moving the folder changes nothing; but not those of
        # copies, so that adding one moves no pair.
        own = [pairs[index] for index in group if originals[index] == index]
        return min([pair.group for pair in own if pair.group] or [pair.id for pair in own])

    groups = [g for g in linked_groups(links) if any(is_eligible(pairs[index]) for index in g)]
    draws = sorted((draw(name_of(group), seed), group) for group in groups)
    held_out, unused = _take_from_both_ends(draws, wanted, len(pairs))
    unused.remove(largest := max(unused, key=len))
    return without_empty_splits(held_out, unused, largest, originals)


def with_splits(given: Dataset, seed: int, hold_out: HoldOut = drawn) -> Dataset:
    """From pairs that may have only some splits, or stand under "" for having none."""
    named = {split or "train": pairs for split, pairs in given.splits.items()}
    splits, notes = complete_splits(named, seed, hold_out)
    return replace(given, splits=splits, warnings=(*given.warnings, *notes))


def complete_splits(
    given: Mapping[str, Sequence[Pair]], seed: int, hold_out: HoldOut = drawn
) -> tuple[dict[str, list[Pair]], list[str]]:
    """Every split, with an empty val or test taken out of train, and notes on what was done."""
    splits = {split: list(given.get(split, ())) for split in SPLITS}
    wanted = [split for split in ("test", "val") if not splits[split]]
    train = splits["train"]
    notes = _spread_groups(splits)
    if wanted and len(train) > len(wanted):
        held_out, cut = hold_out(train, wanted, seed)
        for split, indices in held_out.items():
            splits[split] = [train[index] for index in sorted(indices)]
        taken = {index for indices in held_out.values() for index in indices}
        splits["train"] = [pair for index, pair in enumerate(train) if index not in taken]
        sizes = " and ".join(f"{len(splits[s]):,} for {s}" for s in reversed(wanted))
        notes.append(f"of {len(train):,} pairs, a split with seed {seed} holds out {sizes}")
        if cut:
            links = "images or groups" if any(pair.group for pair in train) else "images"
            notes.append(
                f"the pairs are so linked by shared {links} that some {links} are in two splits; "
                "held-out scores may be too high"
            )
    return {split: with_groups(pairs) for split, pairs in splits.items()}, notes


def _spread_groups(splits: Mapping[str, Sequence[Pair]]) -> list[str]:
    counts = Counter(group for pairs in splits.values() for group in {p.group for p in pairs})
    spread = sorted(group for group, count in counts.items() if group and count > 1)
    if not spread:
        return []
    return [f"groups with pairs in several splits: {some(spread)}; held-out scores may be too high"]


def linked_groups(links: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """The indices of the items that share a link other than None, also through other items."""
    from scipy.cluster.hierarchy import DisjointSet

    linked = DisjointSet(range(len(links)))
    first_use: dict[Hashable, int] = {}
    for index, own in enumerate(links):
        for link in own:
            if link is not None:
                linked.merge(index, first_use.setdefault(link, index))
    return sorted(map(sorted, linked.subsets()))


def draw(name: str, seed: int) -> float:
    return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()) / 2**256


def held_out_count(total: int) -> int:
    return max(1, min(MAX_HELD_OUT, round(HELD_OUT_SHARE * total)))


def without_empty_splits(
    held_out: dict[str, list[int]],
    unused: list[list[int]],
    largest: list[int],
    originals: Sequence[int],
) -> HeldOut:
    """An empty split gets the smallest unused group, or else the end of the largest."""
    unused.sort(key=len, reverse=True)
    cut = False
    for indices in held_out.values():
        if not indices and unused:
            indices.extend(unused.pop())
        elif not indices:
            # Neighbouring rows of a sequence stay together, so that only one image is shared.
            last = largest[-held_out_count(len(originals)) :]
            copied = {originals[index] for index in last}
            with_copies = [index for index in largest if originals[index] in copied]
            indices.extend(with_copies if len(with_copies) <= len(largest) / 2 else last)
            largest = sorted(set(largest) - set(indices))
            cut = True
    return held_out, cut


def _take_from_both_ends(
    draws: list[tuple[float, list[int]]], wanted: Sequence[str], total: int
) -> tuple[dict[str, list[int]], list[list[int]]]:
    """Test takes the lowest draws and val the highest, so a group's own draw decides its split."""
    held_out: dict[str, list[int]] = {split: [] for split in wanted}
    unused = dict(enumerate(group for _, group in draws))
    target = held_out_count(total)
    for done, (split, indices) in enumerate(held_out.items()):
        for rank in sorted(unused, reverse=split == "val"):
            chance, group = draws[rank]
            if total < _FEWEST_TO_DRAW:
                fits = len(indices) < target and len(indices) + len(group) <= 1.25 * target
            else:
                lucky = (1 - chance if split == "val" else chance) < HELD_OUT_SHARE or not indices
                fits = lucky and len(group) <= total / 4 and len(indices) < MAX_HELD_OUT
            if fits and len(unused) > len(wanted) - done:  # each later split needs a group too
                indices.extend(unused.pop(rank))
    return held_out, list(unused.values())


def with_groups(pairs: list[Pair]) -> list[Pair]:
    """Pairs that share an image become a group, in place."""
    groups = linked_groups([(pair.before, pair.after) for pair in pairs])
    if _FEWEST_GROUPS <= len(groups) < len(pairs):
        for group in groups:
            name = min(pairs[index].id for index in group)
            for index in group:
                pairs[index] = replace(pairs[index], group=pairs[index].group or name)
    return pairs
