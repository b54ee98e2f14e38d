"""python -m experiments.robustness --workdir=RUN [--only=reversed,jitter]

How a run on photographs meets what it was not trained for: reversed pairs, strange images and a
shifted camera, all made from its test split.
"""

import functools
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

import diffjax
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.errors import SettingsError
from diffjax.features.store import FeatureStore
from diffjax.images import Levels, image_key, load_image
from diffjax.images.masks import read_mask
from diffjax.inference.trained import TrainedModel
from diffjax.metrics.changes import is_unchanged
from diffjax.pipeline import Pipeline
from diffjax.records import Caption, ImageRef, Pair
from diffjax.settings.data import usable_dataset

SHIFT = 26  # pixels
STRANGE_PAIRS = 20  # of each kind
# A mask marks buildings that came or went; only the references say which.
DEMOLITION = re.compile(r"\b(house|building|villa)s? .*(remov|disappear|demol|vanish|gone)", re.I)


class Trial:
    """A run and its test split."""

    def __init__(self, workdir: str):
        self._workdir, self.captioner = workdir, diffjax.load(workdir)
        settings = self.captioner.settings
        self.store = FeatureStore(settings.features, settings.proposer, settings.align)
        dataset = usable_dataset(self.captioner.settings, ["test"])
        self.pairs = dataset.splits["test"]
        self.calm = [pair for pair in self.pairs if is_unchanged(pair, dataset.grammar)]
        self.changed = [pair for pair in self.pairs if not is_unchanged(pair, dataset.grammar)]
        self._captions: dict[tuple[ImageRef, ImageRef], Caption] = {}

    @functools.cached_property
    def greedy(self) -> diffjax.Captioner:
        return diffjax.load(self._workdir, decode="greedy")

    def captions(self, pairs: Sequence[Pair]) -> list[Caption]:
        """With the run's own decoding, from cached features, and each pair only once."""
        if new := [pair for pair in pairs if (pair.before, pair.after) not in self._captions]:
            model, matched = self.captioner.model, self.store.matched(new)
            assert isinstance(model, TrainedModel)
            encoder = self.store.encoder(matched, self.store.features(matched, model.backbone))
            made = Pipeline(replace(model, encoder=encoder))(self.store.image_pairs(matched))
            self._captions.update(zip(((p.before, p.after) for p in new), made, strict=True))
        return [self._captions[pair.before, pair.after] for pair in pairs]


@dataclass(frozen=True)
class Jittered:
    """An image moved one pixel to the right, with its first column twice."""

    source: ImageRef
    levels: Levels

    @property
    def key(self) -> str:
        return f"{image_key(self.source)} {self.levels} moved by one pixel"

    def load(self) -> Image.Image:
        image = load_image(self.source, self.levels)
        moved = image.copy()
        moved.paste(image, (1, 0))
        return moved


def _shifted(source: Any) -> Image.Image:
    image = load_image(source)
    return image.crop((-SHIFT, 0, image.width - SHIFT, image.height))  # the gap is black


def _swapped(pairs: Iterable[Pair]) -> list[Pair]:
    return [replace(pair, before=pair.after, after=pair.before) for pair in pairs]


def _masked(pairs: Iterable[Pair]) -> list[tuple[Pair, np.ndarray]]:
    return [(pair, mask) for pair in pairs if pair.mask and (mask := read_mask(pair.mask)).any()]


def _strange_pairs() -> dict[str, list[tuple[Any, Any]]]:
    random = np.random.default_rng(0)
    noise = random.integers(0, 256, (STRANGE_PAIRS, 2, 256, 256, 3), np.uint8)
    boards = diffjax.load_dataset("blocks", None, world_size=200).splits["train"][::10]
    return {
        "noise": list(map(tuple, noise)),
        "blank images": [tuple(np.broadcast_to(x[:, :1, :1], x.shape)) for x in noise],
        "drawn boards": [(pair.before, pair.after) for pair in boards[:STRANGE_PAIRS]],
    }


def _report(what: str, values: Iterable[Any]) -> None:
    if numbers := list(map(float, values)):
        print(f"{what:<62}{statistics.mean(numbers):.3f}  ({len(numbers)} pairs)", flush=True)


def swap(trial: Trial) -> None:
    denies = trial.captioner.model.denies_change
    backwards = trial.captions(_swapped(trial.changed))
    _report(
        "swapped: changed, or unfamiliar",
        (c.changed or bool(c.unfamiliar) for c in backwards),
    )
    _report("swapped: the caption denies a change", map(denies, backwards))
    built = [p for p, _ in _masked(trial.changed) if not any(map(DEMOLITION.search, p.captions))]
    kind, forwards = ("new buildings", built) if built else ("changed pairs", trial.changed)
    _report(
        f"{kind}, swapped: a change is stated, and not marked",
        (not (denies(c) or c.reversed) for c in trial.captions(_swapped(forwards))),
    )
    for name, pairs in (
        (f"{kind} unswapped, or unchanged", forwards + trial.calm),
        ("all pairs as they are", trial.pairs),
        ("unchanged, swapped", _swapped(trial.calm)),  # many, if an image's age were the cue
    ):
        _report(f"{name}: marked reversed", (bool(c.reversed) for c in trial.captions(pairs)))


def jitter(trial: Trial) -> None:
    levels = trial.captioner.settings.features.levels
    moved = [replace(pair, after=Jittered(pair.after, levels)) for pair in trial.changed]
    both = zip(trial.captions(trial.changed), trial.captions(moved), strict=True)
    _report("changed, shifted by 1 pixel: the same sentence", (a.text == b.text for a, b in both))


def strange(trial: Trial) -> None:
    for kind, pairs in _strange_pairs().items():
        _report(
            f"{kind}: unfamiliar", (bool(c.unfamiliar) for c in trial.greedy.caption_many(pairs))
        )


def camera(trial: Trial) -> None:
    captioner = trial.greedy
    for name, move in (("as they are", load_image), (f"shifted by {SHIFT} pixels", _shifted)):
        for align in (False, True):
            moved = ((pair.before, move(pair.after)) for pair in trial.calm)
            captions = list(captioner.caption_many(moved, align=align))
            case = f"unchanged, {name}{', --noalign' * (not align)}"
            _report(f"{case}: false alarms", (c.changed for c in captions))
            _report(f"{case}: aligned", (c.aligned for c in captions if align))


PARTS = {
    "reversed": swap,
    "jitter": jitter,
    "strange": strange,
    "camera": camera,
}


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", "", "A finished run.")
    parser.add("only", "", f"Some of {', '.join(PARTS)}, with commas between them. Empty: all.")
    parser.parse(arguments, required=["workdir"])
    chosen = parser.values.only.split(",") if parser.values.only else list(PARTS)
    if unknown := [name for name in chosen if name not in PARTS]:
        raise SettingsError(f"--only has no part {unknown[0]!r}; choose from {', '.join(PARTS)}.")
    keep_compiled_programs("")
    trial = Trial(parser.values.workdir)
    for name in chosen:
        PARTS[name](trial)


if __name__ == "__main__":
    run(main)
