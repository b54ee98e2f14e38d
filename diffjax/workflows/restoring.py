"""What a run folder holds, as the objects that training and captioning work with."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from diffjax.decoding.phrasing import Phrasing
from diffjax.errors import RunError
from diffjax.features.normaliser import Normaliser
from diffjax.records import Weights
from diffjax.runs import RunFolder
from diffjax.settings import Settings
from diffjax.settings.stored import stored_settings
from diffjax.vocabulary import Vocabulary


def settings_of(run: RunFolder, *, trust_code: bool, needs_data: bool = True) -> Settings:
    stored = run.config()["settings"]
    return stored_settings(stored, run.path, trust_code=trust_code, needs_data=needs_data)


def require_shapes(run: RunFolder, shapes: dict[str, Any], weights: Weights) -> None:
    for name, wanted in shapes.items():
        found = weights[name].shape if name in weights else "no such array"
        if found != wanted.shape:
            raise RunError(
                f"{run.path}/config.json does not fit the run's weights: its settings need {name} "
                f"to be {wanted.shape}, but found {found}. Undo any edits to the run's files, or "
                "to the code of its model."
            )


@dataclass(frozen=True)
class Fixtures:
    """What is settled before the first step, and kept beside the checkpoints."""

    vocabulary: Vocabulary
    phrasing: Phrasing
    backbone: Weights
    normaliser: Normaliser

    @classmethod
    def read(cls, run: RunFolder, settings: Settings) -> "Fixtures":
        backbone = run.read_arrays("backbone")
        require_shapes(run, settings.backbone_config.weight_shapes(), backbone)
        vocabulary = Vocabulary(run.read_json("vocabulary.json", list))
        phrasing = Phrasing(**run.read_json("phrasing.json") if run.has("phrasing.json") else {})
        return cls(vocabulary, phrasing, backbone, run.read_arrays("normaliser"))

    def write(self, run: RunFolder) -> None:
        run.write_json("vocabulary.json", self.vocabulary.words)
        run.write_json("phrasing.json", dataclasses.asdict(self.phrasing), indent=None)
        run.write_arrays("backbone", self.backbone)
        run.write_arrays("normaliser", self.normaliser)
