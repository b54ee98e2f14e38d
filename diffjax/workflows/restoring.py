"""What a run folder holds, as the objects that training and captioning work with."""

import dataclasses
import typing
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.decoding.phrasing import Phrasing
from diffjax.errors import RunError
from diffjax.features.normaliser import Normaliser
from diffjax.records import Weights
from diffjax.runs import RunFolder
from diffjax.settings import Settings
from diffjax.settings.stored import stored_settings
from diffjax.spelling import Spelling
from diffjax.training.checkpoints import Checkpoints
from diffjax.vocabulary import SPECIAL_WORDS, Vocabulary


def settings_of(run: RunFolder, *, trust_code: bool, needs_data: bool = True) -> Settings:
    stored = run.config()["settings"]
    return stored_settings(stored, run.path, trust_code=trust_code, needs_data=needs_data)


def best_params(run: RunFolder) -> Weights:
    if run.is_export:
        return run.read_arrays("model")
    return Checkpoints(run.checkpoints).best_params()


def require_shapes(run: RunFolder, shapes: dict[str, Any], weights: Weights) -> None:
    for name, wanted in shapes.items():
        found = weights[name].shape if name in weights else "no such array"
        if found != wanted.shape:
            raise RunError(
                f"{run.path}/config.json does not fit the run's weights: its settings need {name} "
                f"to be {wanted.shape}, but found {found}. Undo any edits to the run's files, or "
                "to the code of its model."
            )


def _record(run: RunFolder, name: str, kind: Any) -> Any:
    """A dataclass from NAME.json, whose fields have the types of `kind`'s annotations."""
    if not run.has(f"{name}.json"):  # the first runs have neither file
        return kind()
    values, hints = run.read_json(f"{name}.json"), typing.get_type_hints(kind)
    for key, value in values.items():
        hint = hints.get(key, type(None))
        items = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        is_sound = isinstance(value, typing.get_origin(hint) or hint)
        if not is_sound or not all(isinstance(item, typing.get_args(hint)[-1]) for item in items):
            raise run.damaged(f"{name}.json")
    return kind(**values)


@dataclass(frozen=True)
class Fixtures:
    """What is settled before the first step, and kept beside the checkpoints."""

    vocabulary: Vocabulary
    phrasing: Phrasing
    backbone: Weights
    normaliser: Normaliser

    @classmethod
    def read(cls, run: RunFolder, settings: Settings) -> "Fixtures":
        backbone, normaliser = run.read_arrays("backbone"), run.read_arrays("normaliser")
        if weights_digest(backbone) != run.recorded("backbone", "weights_sha256"):
            raise run.damaged("backbone.safetensors")
        require_shapes(run, settings.backbone_config.weight_shapes(), backbone)
        channels, scale = (settings.features.channels,), normaliser.get("scale", np.zeros(()))
        if np.shape(normaliser.get("mean", 0)) != channels or not (scale.all() or scale.ndim == 2):
            raise run.damaged("normaliser.safetensors")
        words = run.read_json("vocabulary.json", list)
        if tuple(words[:4]) != SPECIAL_WORDS or not all(isinstance(word, str) for word in words):
            raise run.damaged("vocabulary.json")
        phrasing, spelling = _record(run, "phrasing", Phrasing), _record(run, "spelling", Spelling)
        return cls(Vocabulary(words, spelling), phrasing, backbone, normaliser)

    def write(self, run: RunFolder) -> None:
        run.write_json("vocabulary.json", self.vocabulary.words)
        run.write_json("phrasing.json", dataclasses.asdict(self.phrasing), indent=None)
        run.write_json("spelling.json", dataclasses.asdict(self.vocabulary.spelling), indent=None)
        run.write_arrays("backbone", self.backbone)
        run.write_arrays("normaliser", self.normaliser)
