"""python -m experiments.robustness --workdir=RUN

How a run on photographs meets what it was not trained for: reversed pairs, strange images and a
shifted camera, all made from its test split. With masks, it also scores `diffjax changes`.
"""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

import diffjax
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.errors import RunError
from diffjax.images import image_size, load_image
from diffjax.images.masks import read_mask
from diffjax.metrics.changes import is_unchanged
from diffjax.metrics.regions import region_iou
from diffjax.records import Pair
from diffjax.settings.data import usable_dataset

SHIFT = 26  # pixels
STRANGE_PAIRS = 20  # of each kind


def _shifted(source: Any) -> Image.Image:
    image = load_image(source)
    return image.crop((-SHIFT, 0, image.width - SHIFT, image.height))  # the gap is black


def _strange_pairs() -> dict[str, list[tuple[Any, Any]]]:
    random = np.random.default_rng(0)
    noise = random.integers(0, 256, (STRANGE_PAIRS, 2, 256, 256, 3), np.uint8)
    boards = diffjax.load_dataset("blocks", None, world_size=200).splits["train"][::10]
    return {
        "noise": list(map(tuple, noise)),
        "blank images": [tuple(np.broadcast_to(x[:, :1, :1], x.shape)) for x in noise],
        "drawn boards": [(pair.before, pair.after) for pair in boards[:STRANGE_PAIRS]],
    }


def _untrained_overlaps(pairs: Sequence[Pair]) -> Iterator[float | None]:
    for pair in pairs:
        if pair.mask and (mask := read_mask(pair.mask)).any():
            regions = diffjax.changes(pair.before, pair.after).regions
            yield region_iou(regions, mask, image_size(pair.after))


def _report(what: str, values: Iterable[Any]) -> None:
    if numbers := list(map(float, values)):
        print(f"{what:<62}{statistics.mean(numbers):.3f}  ({len(numbers)} pairs)", flush=True)


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", "", "A run whose data has changed and unchanged pairs.")
    parser.parse(arguments, required=["workdir"])
    keep_compiled_programs("")
    captioner = diffjax.load(parser.values.workdir, decode="greedy")
    test = usable_dataset(captioner.settings, ["test"]).splits["test"]
    calm = [pair for pair in test if is_unchanged(pair, None)]
    backwards = [(pair.after, pair.before) for pair in test if not is_unchanged(pair, None)]
    captions = list(captioner.caption_many(backwards))
    if not (calm and captions) or captions[0].change_probability is None:
        raise RunError("This needs a finished run whose data has changed and unchanged pairs.")
    _report(
        "reversed: probably changed, or unfamiliar",
        ((c.change_probability or 0) > 0.5 or c.unfamiliar for c in captions),
    )
    _report("reversed: the caption denies a change", map(captioner.denies_change, captions))
    for kind, pairs in _strange_pairs().items():
        _report(f"{kind}: unfamiliar", (c.unfamiliar for c in captioner.caption_many(pairs)))
    for name, move in (("as they are", load_image), (f"shifted by {SHIFT} pixels", _shifted)):
        for align in (False, True):
            moved = ((pair.before, move(pair.after)) for pair in calm)
            captions = list(captioner.caption_many(moved, align=align))
            case = f"unchanged, {name}{', --align' * align}"
            _report(f"{case}: false alarms", (not captioner.denies_change(c) for c in captions))
            _report(
                f"{case}: probably changed", ((c.change_probability or 0) > 0.5 for c in captions)
            )
            _report(f"{case}: aligned", (c.aligned for c in captions if align))
    _report("diffjax changes: regions' IoU", _untrained_overlaps(test))


if __name__ == "__main__":
    run(main)
