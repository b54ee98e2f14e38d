"""The flags, recipes, extra tests and published scores of BLOCKS."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from diffjax.datasets.blocks.metrics import judge_instruction
from diffjax.datasets.blocks.names import LOGOS, block_name
from diffjax.datasets.blocks.reader import read_blocks
from diffjax.datasets.blocks.relabelling import relabel, restore_names, shuffled_copies
from diffjax.datasets.blocks.renderer import Board
from diffjax.datasets.config import ExtraTest, PublishedConfig
from diffjax.datasets.published import ATTENTION, Benchmark
from diffjax.datasets.recipes import DIFF_FAMILY, LEAN, LEAN_MCCFORMERS, UNTIL_NO_GAIN, size
from diffjax.errors import SettingsError
from diffjax.options import Values, option
from diffjax.records import Dataset, Pair

BENCHMARK = Benchmark(
    "BLOCKS (logo boards, original images)",
    181,
    ("bleu4", "meteor", "cider", "target", "landmark"),
    (
        ("LSTM+Att", ATTENTION, (0.38, 0.28, 0.27, 0.11, 0.28)),
        ("DUDA", ATTENTION, (0.53, 0.37, 0.96, 0.59, 0.42)),
        ("TF-self-att-2", ATTENTION, (0.34, 0.28, 0.35, 0.19, 0.26)),
        ("TF-self-att-8", ATTENTION, (0.44, 0.32, 0.66, 0.37, 0.45)),
        ("TF-diff-att-2", ATTENTION, (0.55, 0.38, 1.06, 0.73, 0.40)),
        ("TF-diff-att-8", ATTENTION, (0.68, 0.43, 1.52, 0.86, 0.73)),
    ),
    "The paper's parser of targets and landmarks is more lenient than the one used here.",
)

_TWO_STAGES = {**size(360, 480), "fine_tune": True}
_PAPER_DUDA = {
    **_TWO_STAGES,
    **UNTIL_NO_GAIN,
    "stage": 4,
    "pool": 14,
    "batch_size": 8,
    "visits_per_epoch": 9,
}
_QUICK = {
    **size(240, 320),
    "batch_size": 4,
    "captions_per_pair": 9,
    "visits_per_epoch": 1,
    "max_length": 28,
}
# A model gets the steps that fit in about five minutes, and more where it learns nothing sooner.
_QUICK_MODELS: dict[str, Values] = {
    **{model: {"steps": 3000} for model in DIFF_FAMILY},
    # From a random start, these two find no difference in so few pairs.
    "dirl": {**LEAN, "difference_start": True, "input_norms": False, "steps": 3500},
    "mccformers": {**LEAN_MCCFORMERS, "difference_start": True, "steps": 3000},
    "duda": {"steps": 3000},
    "lstm_attention": {"steps": 2000},
}
_QUICK_FOCUS = {**size(360, 480), "steps": 2000, "augment": 5, "mirror": True}
_QUICK_FOCUS_IN_THE_WORLD = {
    # From above, marks can be read in a third of the pixels that the tilted view needs.
    "view": "top",
    **size(256, 256),
    "steps": 900,
    "eval_every": 300,
    "cells": 24,
    "captions_per_pair": 2,
    "batch_size": 12,
    "group_by_length": False,
    "max_length": 20,
}


@dataclass(frozen=True, kw_only=True)
class _Blocks(Dataset):
    drawn: Dataset  # the same pairs on boards that we draw, even where there are official images


def _drawn(data: Dataset) -> Dataset:
    return data.drawn if isinstance(data, _Blocks) else data


@dataclass(frozen=True)
class BlocksConfig(PublishedConfig):
    decisive_metrics = ("target", "landmark")
    paper_model = "diff"

    decoration: str = option("logo", "Which boards.", choices=("logo", "digit", "blank"))
    view: str = option("tilted", "The camera for drawn boards.", choices=("tilted", "top"))
    augment: int = option(0, "Drawn copies of the training set with shuffled marks.", most=1000)
    mirror: bool = option(False, "Also mirror every other copy.")
    world_size: int = option(0, "Training pairs to generate; 0: the usual number.", most=10**6)

    def load(self, path: Path | None) -> Dataset:
        if self.decoration == "blank" and (path is None or self.augment):
            raise SettingsError("--decoration=blank needs --data, and has no marks to --augment.")
        choices = (self.decoration, self.view, self.world_size)
        data = read_blocks(path, *choices)
        if data.provenance:  # which says that the boards are drawn
            return data
        return _Blocks(**vars(data), drawn=read_blocks(path, *choices, drawn=True))

    def recipe(self, preset: str, model: str) -> Values:
        if preset == "paper":
            if model in DIFF_FAMILY:
                return _TWO_STAGES | {"fine_tune_batch_size": 4, "keep_optimizer": True}
            return _PAPER_DUDA if model == "duda" else {}
        if model == "focus":
            return _QUICK_FOCUS | ({"augment": 0} if self.decoration == "blank" else {})
        return _QUICK | _QUICK_MODELS.get(model, {})

    def recipe_without_data(self, preset: str, model: str) -> Values:
        is_demo = (preset, model) == ("quick", "focus")
        return _QUICK_FOCUS_IN_THE_WORLD if is_demo else self.recipe(preset, model)

    def fitted(self, data: Dataset) -> Values:
        """Drawn copies are not mixed with the official images unless the user asks."""
        return {} if isinstance(data.splits["train"][0].before, Board) else {"augment": 0}

    @property
    def is_augmented(self) -> bool:
        return self.augment > 0

    def training_pairs(self, data: Dataset) -> Sequence[Pair]:
        copies = shuffled_copies(_drawn(data).splits["train"], self.augment, self.mirror)
        return data.splits["train"] + copies

    def added_words(self) -> Sequence[str]:
        return [block_name(i, self.decoration) for i in range(len(LOGOS)) if self.augment]

    def extra_tests(self, data: Dataset) -> dict[str, ExtraTest]:
        drawn = _drawn(data)
        provenance = (
            f"{drawn.provenance} The marks are shuffled, so that a block's name cannot be guessed "
            "from its place."
        )
        return {
            f"{split}_relabelled": ExtraTest(
                [relabel(pair) for pair in drawn.splits[split]], split, provenance, restore_names
            )
            for split in ("val", "test")
            if self.decoration != "blank"
        }

    def metrics(self, pair: Pair, caption: str) -> dict[str, float]:
        return judge_instruction(caption, pair.captions, pair.move) if pair.move else {}

    def benchmark(self) -> Benchmark:
        shown = "digits" if self.decoration == "digit" else "nothing"
        departures = [f"The blocks show {shown}, not logos."] * (self.decoration != "logo")
        if self.augment:
            departures += ["Training was augmented from the true coordinates; the paper's was not."]
        return replace(BENCHMARK, departures=tuple(departures))
