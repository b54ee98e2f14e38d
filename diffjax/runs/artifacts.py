"""What a run folder holds, as the objects that training and captioning work with."""

import dataclasses
import json
import typing
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.errors import RunError
from diffjax.features.normaliser import Normaliser
from diffjax.models.config import MemorisingConfig, PretrainedConfig
from diffjax.models.language.pieces import Pieces
from diffjax.records import Weights
from diffjax.runs import RunFolder, names
from diffjax.runs.migrations import predates_word_counts
from diffjax.settings import Settings
from diffjax.text.interface import Tokenizer
from diffjax.text.phrase_counts import PhraseCounts
from diffjax.text.spelling import Spelling
from diffjax.vocabulary import SPECIAL_WORDS, Vocabulary

BACKBONE_PREFIX = "backbone."
_UNITS = ("metres", "pixels")


def split_params(params: Weights) -> tuple[Weights, Weights]:
    """A checkpoint's params -> the model's, and those of the backbone that were fine-tuned."""
    model = {k: v for k, v in params.items() if not k.startswith(BACKBONE_PREFIX)}
    tuned = {k.removeprefix(BACKBONE_PREFIX): v for k, v in params.items() if k not in model}
    return model, tuned


def weights_name(settings: Settings) -> str:
    """Of the arrays that hold a model outside checkpoints."""
    config = settings.model_config
    return config.file if isinstance(config, MemorisingConfig) else names.EXPORTED_MODEL


def best_params(run: RunFolder, settings: Settings) -> Weights:
    if run.is_export or run.is_imported or isinstance(settings.model_config, MemorisingConfig):
        return run.read_arrays(weights_name(settings))
    from diffjax.runs.checkpoints import Checkpoints  # and with it orbax, which is slow to import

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
    """A dataclass from a JSON file, whose fields have the types of `kind`'s annotations."""
    if not run.has(name):
        if not predates_word_counts(run):
            raise run.missing(name)
        return kind()
    values, hints = run.read_json(name), typing.get_type_hints(kind)
    for key, value in values.items():
        hint = hints.get(key, type(None))
        items = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        is_sound = isinstance(value, typing.get_origin(hint) or hint)
        if not is_sound or not all(isinstance(item, typing.get_args(hint)[-1]) for item in items):
            raise run.damaged(name)
    return kind(**values)


def _vocabulary(run: RunFolder) -> Vocabulary:
    words = run.read_json(names.VOCABULARY, list)
    if tuple(words[:4]) != SPECIAL_WORDS or not all(isinstance(word, str) for word in words):
        raise run.damaged(names.VOCABULARY)
    return Vocabulary(words, _record(run, names.SPELLING, Spelling))


def pretrained_record(settings: Settings) -> dict[str, Any]:
    """What config.json says of the weights that a run needs and does not hold."""
    if not isinstance(config := settings.model_config, PretrainedConfig):
        return {}
    return {"pretrained": {"sha256": config.pretrained_digest()}}


def _pieces(run: RunFolder, settings: Settings) -> Pieces:
    if run.config().get("pretrained") != pretrained_record(settings)["pretrained"]:
        raise RunError(
            f"{run.path} was trained on another language model than {settings.language_model}. "
            "Give --language_model the name or the folder of that one."
        )
    try:
        return Pieces(json.dumps(run.read_json(names.TOKENIZER)))
    except ValueError:
        raise run.damaged(names.TOKENIZER) from None


@dataclass(frozen=True)
class Artifacts:
    """What is settled before the first step, and kept beside the checkpoints."""

    vocabulary: Tokenizer
    phrase_counts: PhraseCounts
    backbone: Weights
    normaliser: Normaliser
    # Of a training image: in metres, if they are maps, and in pixels.
    ground_size: tuple[float, float] | None = None
    pixel_size: tuple[float, float] | None = None

    @classmethod
    def read(cls, run: RunFolder, settings: Settings) -> "Artifacts":
        run.require_listed_files()
        backbone, normaliser = run.read_arrays(names.BACKBONE), run.read_arrays(names.NORMALISER)
        if weights_digest(backbone) != run.recorded("backbone", "weights_sha256"):
            raise run.damaged(names.arrays(names.BACKBONE))
        require_shapes(run, settings.backbone_config.weight_shapes(), backbone)
        channels, scale = (settings.features.channels,), normaliser.get("scale", np.zeros(()))
        if np.shape(normaliser.get("mean", 0)) != channels or not (scale.all() or scale.ndim == 2):
            raise run.damaged(names.arrays(names.NORMALISER))
        is_pretrained = isinstance(settings.model_config, PretrainedConfig)
        vocabulary = _pieces(run, settings) if is_pretrained else _vocabulary(run)
        phrase_counts = _record(run, names.PHRASE_COUNTS, PhraseCounts)
        sizes = (_image_size(run, unit) for unit in _UNITS)
        return cls(vocabulary, phrase_counts, backbone, normaliser, *sizes)

    def shareable(self) -> "Artifacts":
        """Without any text that gives away a training caption."""
        words = self.vocabulary
        if isinstance(words, Vocabulary):
            words = Vocabulary(words.words, words.spelling.only(self.phrase_counts.may_share))
        return dataclasses.replace(
            self, vocabulary=words, phrase_counts=self.phrase_counts.shareable()
        )

    def write(self, run: RunFolder) -> None:
        if isinstance(self.vocabulary, Pieces):
            run.write_bytes(names.TOKENIZER, self.vocabulary.saved.encode())
        if isinstance(words := self.vocabulary, Vocabulary):
            run.write_json(names.VOCABULARY, words.words)
            run.write_json(names.SPELLING, dataclasses.asdict(words.spelling), indent=None)
        run.write_json(names.PHRASE_COUNTS, dataclasses.asdict(self.phrase_counts), indent=None)
        run.write_arrays(names.BACKBONE, self.backbone)
        run.write_arrays(names.NORMALISER, self.normaliser)
        sizes = zip(_UNITS, (self.ground_size, self.pixel_size), strict=True)
        if known := {unit: size for unit, size in sizes if size}:
            run.write_json(names.GROUND, known)


def _image_size(run: RunFolder, unit: str) -> tuple[float, float] | None:
    match run.read_json(names.GROUND).get(unit) if run.has(names.GROUND) else None:
        case None:
            return None
        case [int() | float() as width, int() | float() as height] if width > 0 < height:
            return width, height
    raise run.damaged(names.GROUND)


def write_fitted(run: RunFolder, name: str, arrays: Weights, fitted_to: Weights) -> None:
    """Arrays that hold only as long as other weights do, which further training changes."""
    run.write_arrays(name, arrays | {"tuned": _mark(fitted_to)})


def read_fitted(run: RunFolder, name: str, fitted_to: Weights) -> Weights:
    """Empty if there are none, or if they were fitted to other weights."""
    arrays = run.read_arrays(name) if run.has(names.arrays(name)) else {}
    return arrays if arrays and np.array_equal(arrays.pop("tuned", ()), _mark(fitted_to)) else {}


def read_chooser(run: RunFolder, settings: Settings, params: Weights) -> Weights:
    """What its decoding chooses a caption with. Without that, it decodes by consensus."""
    name = names.CHOOSERS.get(settings.decoding)
    return read_fitted(run, name, params) if name else {}


def _mark(weights: Weights) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(weights_digest(weights)), np.uint8)
