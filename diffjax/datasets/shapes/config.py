"""The flags and recipes of the shapes world."""

from dataclasses import dataclass, replace
from pathlib import Path

from diffjax.datasets import clevr_change_scores, clevr_dc
from diffjax.datasets.config import PublishedConfig
from diffjax.datasets.published import Benchmark
from diffjax.datasets.recipes import DIFF_FAMILY, LEAN, LEAN_MCCFORMERS, NARROW, size
from diffjax.datasets.shapes.world import DISTRACTORS, make_shapes
from diffjax.errors import SettingsError
from diffjax.options import Values, option
from diffjax.records import Dataset

_QUICK = {
    **size(128, 192),
    "batch_size": 16,
    "captions_per_pair": 2,
    "visits_per_epoch": 1,
    "patience": 0,
}
# A model gets the steps that fit in about five minutes.
_QUICK_MODELS: dict[str, Values] = {
    **{name: {**NARROW, "heads": 2, "learning_rate": 1e-3, "steps": 5500} for name in DIFF_FAMILY},
    "focus": {**LEAN, "steps": 3600},
    "dirl": {**LEAN, "steps": 7500},
    "mccformers": {**LEAN_MCCFORMERS, "steps": 5800},
    "duda": {"dropout": 0.0, "steps": 7500},
    "mvam": {"dropout": 0.0, "width": 96, "steps": 4500},
    "sdcm": {"dropout": 0.0, "width": 96, "steps": 4500},
    "fcc": {"dropout": 0.0, "width": 96, "steps": 2000},
    "ddla": {"dropout": 0.0, "width": 64, "clusters": 6, "steps": 1500},
}


@dataclass(frozen=True)
class ShapesConfig(PublishedConfig):
    distractors: str = option("mild", "How far camera and light move.", choices=tuple(DISTRACTORS))
    world_size: int = option(0, "Training pairs to generate; 0: the usual number.", most=10**6)

    def load(self, path: Path | None) -> Dataset:
        if path is not None:
            raise SettingsError(
                f"the shapes world is generated and reads no {path}; leave out --data"
            )
        if self.world_size:
            return make_shapes(self.world_size, self.distractors)
        return make_shapes(distractors=self.distractors)

    def recipe(self, preset: str, model: str) -> Values:
        return {} if preset == "paper" else _QUICK | _QUICK_MODELS.get(model, {})

    def benchmark(self) -> Benchmark:
        real = (clevr_dc if self.distractors == "extreme" else clevr_change_scores).BENCHMARK
        departure = f"The shapes world is a generated, simpler stand-in for {real.name}."
        return replace(real, departures=(departure,))
