"""Seeded held-out splits for data that comes without them."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from diffjax.files.problems import some
from diffjax.records import SPLITS, Dataset, ImageRef, Pair

HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 2_000  # more would slow every validation and hardly narrow the intervals
_FEWEST_TO_DRAW = 50  # with fewer pairs, chance would often leave one or none in a split
_FEWEST_GROUPS = 5  # resampling fewer groups than this gives meaningless intervals


def with_splits(given: Dataset, seed: int, stable_splits: bool = True) -> Dataset:
    """From pairs that may have only some splits, or stand under "" for having none."""
    named = {split or "train": pairs for split, pairs in given.splits.items()}
    splits, notes = complete_splits(named, seed, stable_splits=stable_splits)
    return replace(given, splits=splits, warnings=(*given.warnings, *notes))


def captioned_part(dataset: Dataset, seed: int | None) -> Dataset:
    """Without the pairs that wait for a caption, unless none has one.

    They go only after the split, so that writing more captions moves no pair to another split.
    With a `seed`, a split that they leave empty is filled from train.
    """
    written = {
        split: [replace(p, captions=own) for p in pairs if (own := _written(p.captions))]
        for split, pairs in dataset.splits.items()
    }
    if not any(written.values()):
        return dataset
    warnings = dataset.warnings
    if waiting := [pair.id for pair in dataset.pairs if not _written(pair.captions)]:
        written = written if seed is None else complete_splits(written, seed)[0]
        warnings += (
            f"{len(waiting):,} of {len(dataset.pairs):,} pairs have no caption, and are neither "
            f"trained on nor scored: {some(waiting, 3)}",
        )
    return replace(dataset, splits=written, warnings=warnings)


def _written(captions: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(str.strip, captions))


def complete_splits(
    given: Mapping[str, Sequence[Pair]], seed: int, *, stable_splits: bool = True
) -> tuple[dict[str, list[Pair]], list[str]]:
    """Every split, with an empty val or test taken out of train, and notes on what was done.

    Without `stable_splits`, the rule is the one that older runs were trained under: it ignores
    `Pair.group`, and adding pairs moves others.
    """
    splits = {split: list(given.get(split, ())) for split in SPLITS}
    wanted = [split for split in ("test", "val") if not splits[split]]
    train = splits["train"]
    notes = _spread_groups(splits) if stable_splits else []
    if wanted and len(train) > len(wanted):
        held_out, cut = _hold_out(train, wanted, seed, stable_splits)
        for split, indices in held_out.items():
            splits[split] = [train[index] for index in sorted(indices)]
        taken = {index for indices in held_out.values() for index in indices}
        splits["train"] = [pair for index, pair in enumerate(train) if index not in taken]
        sizes = " and ".join(f"{len(splits[s]):,} for {s}" for s in reversed(wanted))
        notes.append(f"of {len(train):,} pairs, a split with seed {seed} holds out {sizes}")
        if cut:
            grouped = stable_splits and any(pair.group for pair in train)
            links = "images or groups" if grouped else "images"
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


def _linked_groups(pairs: Sequence[Pair], by_group: bool = False) -> list[list[int]]:
    """The indices of pairs that share an image or group, also through others."""
    from scipy.cluster.hierarchy import DisjointSet

    linked = DisjointSet(range(len(pairs)))
    first_use: dict[ImageRef | str, int] = {}
    for index, pair in enumerate(pairs):
        for link in filter(None, (pair.before, pair.after, pair.group if by_group else None)):
            linked.merge(index, first_use.setdefault(link, index))
    groups: dict[int, list[int]] = {}
    for index in range(len(pairs)):
        groups.setdefault(linked[index], []).append(index)
    return list(groups.values())


def _hold_out(
    pairs: Sequence[Pair], wanted: Sequence[str], seed: int, stable: bool
) -> tuple[dict[str, list[int]], bool]:
    """The indices for each wanted split, and whether a linked group had to be cut."""

    def draw(group: list[int]) -> float:
        # Drawn from the names, so that sorting the rows or moving the folder changes nothing.
        names = [name for index in group if stable and (name := pairs[index].group)]
        name = min(names or [pairs[index].id for index in group])
        return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()) / 2**256

    target = max(1, min(MAX_HELD_OUT, round(HELD_OUT_SHARE * len(pairs))))
    drawn = sorted((draw(group), group) for group in _linked_groups(pairs, by_group=stable))
    if stable:
        held_out, unused = _take_from_both_ends(drawn, wanted, target, len(pairs))
        largest = max(unused, key=len)
        unused.remove(largest)
    else:
        groups = [group for _, group in drawn]
        largest = max(groups, key=len)  # always stays in train
        groups.remove(largest)
        held_out, unused = _deal_in_turn(groups, wanted, target)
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


def _take_from_both_ends(
    drawn: list[tuple[float, list[int]]], wanted: Sequence[str], target: int, total: int
) -> tuple[dict[str, list[int]], list[list[int]]]:
    """Test takes the lowest draws and val the highest, so a group's own draw decides its split."""
    held_out: dict[str, list[int]] = {split: [] for split in wanted}
    unused = dict(enumerate(group for _, group in drawn))
    for done, (split, indices) in enumerate(held_out.items()):
        for rank in sorted(unused, reverse=split == "val"):
            draw, group = drawn[rank]
            if total < _FEWEST_TO_DRAW:
                fits = len(indices) < target and len(indices) + len(group) <= 1.25 * target
            else:
                lucky = (1 - draw if split == "val" else draw) < HELD_OUT_SHARE or not indices
                fits = lucky and len(group) <= total / 4 and len(indices) < MAX_HELD_OUT
            if fits and len(unused) > len(wanted) - done:  # each later split needs a group too
                indices.extend(unused.pop(rank))
    return held_out, list(unused.values())


def _deal_in_turn(
    groups: list[list[int]], wanted: Sequence[str], target: int
) -> tuple[dict[str, list[int]], list[list[int]]]:
    held_out: dict[str, list[int]] = {split: [] for split in wanted}
    unused = []
    for group in groups:
        emptiest = min(held_out.values(), key=len)
        if len(emptiest) < target and len(emptiest) + len(group) <= 1.25 * target:
            emptiest.extend(group)
        else:
            unused.append(group)
    return held_out, unused


def with_groups(pairs: list[Pair]) -> list[Pair]:
    """Pairs that share an image become a group, in place."""
    groups = _linked_groups(pairs)
    if _FEWEST_GROUPS <= len(groups) < len(pairs):
        for group in groups:
            name = min(pairs[index].id for index in group)
            for index in group:
                pairs[index] = replace(pairs[index], group=pairs[index].group or name)
    return pairs
