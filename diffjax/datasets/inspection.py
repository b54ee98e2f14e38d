"""What is in a data set, and what is wrong with it, before any time is spent on training."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.files.problems import listed, printable
from diffjax.images import MISSING, check_images, image_key
from diffjax.records import SPLITS, Dataset, ImageRef, Pair, images_of

_COUNTS = {
    "pairs": "pairs",
    "captions": "captions",
    "images": "images",
    "missing_images": "missing images",
    "unreadable_images": "unreadable images",
    "empty_captions": "empty captions",
    "pairs_without_captions": "pairs with no caption",
    "duplicate_captions": "captions repeated in a pair",
    "duplicate_pairs": "pairs that repeat another",
    "identical_pairs": "pairs of one image twice",
}
_SHOWN_PROBLEMS = 20

Check = Callable[[Iterable[ImageRef]], dict[ImageRef, str]]
"""What is wrong with each input that cannot be used."""


def require_usable(
    dataset: Dataset, splits: Sequence[str] = SPLITS, check: Check = check_images
) -> None:
    """Raise one error that lists every image of these splits that is missing or unreadable."""
    # A user's table without captions can train a detector; a published set has lost a file.
    is_labelled = dataset.name == "pairs" and any(pair.change for pair in dataset.pairs)
    for split in () if is_labelled and not any(p.captions for p in dataset.pairs) else splits:
        captions = (caption for pair in dataset.splits[split] for caption in pair.captions)
        if dataset.splits[split] and not any(caption.strip() for caption in captions):
            raise DataError(
                f"no pair of {split} has a caption in {dataset.name}; add the captions\n"
                f"{listed(dataset.warnings)}".rstrip()
            )
    pairs = [pair for split in splits for pair in dataset.splits[split]]
    if problems := check(images_of(pairs)):
        lines = [_describe(problem) for problem in _problem_list(pairs, problems)]
        raise DataError(
            f"{len(lines):,} of the {len(set(images_of(pairs))):,} images of {dataset.name} cannot "
            f"be used:\n{listed(lines)}\nPut them in place, or correct their paths; "
            "`diffjax inspect --json` lists them all."
        )


def inspect_dataset(
    dataset: Dataset, bytes_per_image: int, check: Check = check_images
) -> dict[str, Any]:
    """A JSON-ready report. Images with the same bytes count as one, as in the feature cache."""
    pairs = [pair for split in SPLITS for pair in dataset.splits[split]]
    problems = check(images_of(pairs))
    content = _number_by_content(images_of(pairs), problems)
    used = {s: {content[image] for image in images_of(dataset.splits[s])} for s in SPLITS}
    distinct = len(set(content.values()))
    return {
        "dataset": dataset.name,
        "provenance": dataset.provenance,
        "splits": {s: _inspect_split(dataset.splits[s], problems, content) for s in SPLITS},
        "shared_images": {f"{a}/{b}": len(used[a] & used[b]) for a, b in combinations(SPLITS, 2)},
        "distinct_images": distinct,
        "cache_bytes": distinct * bytes_per_image,
        "image_problems": _problem_list(pairs, problems),
        "warnings": list(dataset.warnings),
    }


def format_inspection(report: Mapping[str, Any]) -> str:
    splits = report["splits"].values()
    table = {"": list(report["splits"])}
    table |= {label: [f"{split[key]:,}" for split in splits] for key, label in _COUNTS.items()}
    for key in ("min", "median", "mean", "max"):
        table[f"words in a caption, {key}"] = [f"{s['caption_words'][key]:g}" for s in splits]
    for kind in sorted({kind for split in splits for kind in split["change_types"]}):
        table[f"type {kind}"] = [f"{split['change_types'].get(kind, 0):,}" for split in splits]
    shared = ", ".join(f"{names} {count:,}" for names, count in report["shared_images"].items())
    lines = [
        ": ".join(filter(None, (report["dataset"], report["provenance"]))),
        *(f"{label:<28}" + "".join(f"{c:>10}" for c in cells) for label, cells in table.items()),
        "",
        f"Images shared between splits: {shared}",
        f"Feature cache: {_size(report['cache_bytes'])} for {report['distinct_images']:,} images",
    ]
    if problems := [_describe(problem) for problem in report["image_problems"]]:
        lines += ["Images that training will refuse:", listed(problems, _SHOWN_PROBLEMS)]
    lines += [f"Note: {warning}" for warning in report["warnings"]]
    return "\n".join(lines)


def _number_by_content(
    images: Iterable[ImageRef], problems: Mapping[ImageRef, str]
) -> dict[ImageRef, int]:
    numbers: dict[object, int] = {}
    return {
        image: numbers.setdefault(image if image in problems else image_key(image), len(numbers))
        for image in dict.fromkeys(images)
    }


def _inspect_split(
    pairs: Sequence[Pair], problems: Mapping[ImageRef, str], content: Mapping[ImageRef, int]
) -> dict[str, Any]:
    images = set(images_of(pairs))
    faults = [problems[image] for image in images if image in problems]
    sides = [(content[pair.before], content[pair.after]) for pair in pairs]
    lengths: list[int] = []
    without_captions = repeated = 0
    for pair in pairs:
        written = [caption for caption in pair.captions if caption.strip()]
        lengths += [len(caption.split()) for caption in written]
        without_captions += not written
        repeated += len(written) - len(set(written))
    captions = sum(len(pair.captions) for pair in pairs)
    words = lengths or [0]
    return {
        "pairs": len(pairs),
        "captions": captions,
        "images": len(images),
        "missing_images": faults.count(MISSING),
        "unreadable_images": len(faults) - faults.count(MISSING),
        "empty_captions": captions - len(lengths),
        "pairs_without_captions": without_captions,
        "duplicate_captions": repeated,
        "duplicate_pairs": len(sides) - len(set(sides)),
        "identical_pairs": sum(before == after for before, after in sides),
        "caption_words": {
            "min": min(words),
            "median": statistics.median(words),
            "mean": round(statistics.fmean(words), 1),
            "max": max(words),
        },
        "change_types": dict(Counter(pair.change.type for pair in pairs if pair.change)),
    }


def _problem_list(pairs: Iterable[Pair], problems: Mapping[ImageRef, str]) -> list[dict[str, str]]:
    """Each bad file once, with the first pair that uses it."""
    users: dict[Path, str] = {}
    for pair in pairs:
        for image in (pair.before, pair.after):
            if isinstance(image, Path) and image in problems:
                users.setdefault(image, pair.id)
    return [{"image": str(i), "pair": pair, "problem": problems[i]} for i, pair in users.items()]


def _describe(problem: Mapping[str, str]) -> str:
    return printable(f"{problem['image']} (pair {problem['pair']}): {problem['problem']}")


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
