"""Which captions are trained on, and which of them a model may be scored against."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from diffjax.datasets.splitting import HoldOut, complete_splits, drawn
from diffjax.errors import DataError
from diffjax.files.captions.authors import NO_REFERENCES
from diffjax.files.problems import some
from diffjax.records import Dataset, Pair


def without_suggested_references(
    dataset: Dataset, scored: Sequence[str] = ("val", "test")
) -> Dataset:
    """The `scored` splits keep only the captions that people wrote."""
    count = sum(len(pair.suggested) for split in scored for pair in dataset.splits[split])
    if not count:
        return dataset
    splits = {split: list(map(_as_scored, dataset.splits[split])) for split in scored}
    note = f"{count:,} captions of {' and '.join(scored)} are a model's own, and are no references"
    return replace(dataset, splits=dataset.splits | splits, warnings=(*dataset.warnings, note))


def require_references(dataset: Dataset, splits: Sequence[str]) -> None:
    pairs = [pair for split in splits for pair in dataset.splits[split]]
    if any(pair.suggested for pair in pairs) and not any(map(_has_references, pairs)):
        raise DataError(f"A model wrote every caption of {' and '.join(splits)}; {NO_REFERENCES}.")


def with_references_only(pairs: Sequence[Pair]) -> list[Pair]:
    return [_as_scored(pair) for pair in pairs if pair.references or not pair.suggested]


def _as_scored(pair: Pair) -> Pair:
    return replace(pair, captions=pair.references, suggested=()) if pair.suggested else pair


def _has_references(pair: Pair) -> bool:
    return bool(_written(pair.references))


_drawn_with_references = partial(drawn, is_eligible=_has_references)


def captioned_part(
    dataset: Dataset, seed: int | None, hold_out: HoldOut = _drawn_with_references
) -> Dataset:
    """Without the pairs that wait for a caption, unless none has one.

    They go only after the split, so that writing more captions moves no pair to another split.
    With a `seed`, a split that they leave empty is filled from train.
    """
    if not any(_written(pair.captions) for pair in dataset.pairs):
        return dataset
    written = _with_captions(dataset)
    if waiting := [pair.id for pair in dataset.pairs if not _written(pair.captions)]:
        if seed is not None:
            if not (written.splits["val"] and written.splits["test"]):
                require_references(written, ["train"])
            filled = replace(written, splits=complete_splits(written.splits, seed, hold_out)[0])
            written = _with_captions(without_suggested_references(filled))
        note = (
            f"{len(waiting):,} of {len(dataset.pairs):,} pairs have no caption, and are neither "
            f"trained on nor scored: {some(waiting, 3)}"
        )
        written = replace(written, warnings=(*written.warnings, note))
    return written


def _with_captions(dataset: Dataset) -> Dataset:
    splits = {
        split: [replace(p, captions=own) for p in pairs if (own := _written(p.captions))]
        for split, pairs in dataset.splits.items()
    }
    return replace(dataset, splits=splits)


def _written(captions: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(str.strip, captions))
