"""Loading a trained run for captioning."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from diffjax.detection.detector import ChangeDetector
from diffjax.detection.outliner import Outliner
from diffjax.detection.untrained import USUAL_THRESHOLD
from diffjax.errors import SettingsError
from diffjax.features.encoder import Inputs
from diffjax.images import Levels
from diffjax.inference.captioner import Captioner
from diffjax.inference.describing.endpoint import Endpoint
from diffjax.inference.generation import MemoryPredictor
from diffjax.inference.network import network_of
from diffjax.inference.trained import TrainedModel
from diffjax.inference.untrained import UntrainedModel
from diffjax.models.detector import DetectorConfig
from diffjax.models.language.source import NAMING
from diffjax.options import options_of
from diffjax.records import Weights
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import (
    Artifacts,
    best_params,
    read_chooser,
    read_fitted,
    require_shapes,
    split_params,
    weights_name,
)
from diffjax.runs.hub import run_or_download
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings import Settings
from diffjax.settings.combined import with_decoding
from diffjax.settings.general import Decoding


def with_chosen_decoding(settings: Settings, decoding: dict[str, Any]) -> Settings:
    if unknown := sorted(decoding.keys() - options_of(Decoding).keys()):
        known = ", ".join(options_of(Decoding))
        raise SettingsError(f"{', '.join(unknown)} cannot be set for a trained run; {known} can.")
    chosen = {name: value for name, value in decoding.items() if value is not None}
    return replace(settings, **with_decoding({}, chosen))


def restore(run: RunFolder, settings: Settings) -> TrainedModel:
    artifacts, checkpoint = Artifacts.read(run, settings), best_params(run, settings)
    params, tuned = split_params(checkpoint)
    network = network_of(settings, len(artifacts.vocabulary))
    if network is not None:
        require_shapes(run, network.template.shapes, params)
    elif isinstance(settings.model_config, DetectorConfig):
        if not run.has(names.arrays(names.DETECTOR)):
            raise run.missing(names.arrays(names.DETECTOR))
    else:
        _require_sound_memory(run, settings, artifacts, params)
    detector = None if run.is_imported else ChangeDetector.read(run, artifacts.normaliser, tuned)
    chooser = read_chooser(run, settings, params)
    outlining = read_fitted(run, names.OUTLINER, tuned)
    outliner = Outliner(outlining, artifacts.normaliser) if outlining else None
    return TrainedModel.of(settings, artifacts, network, checkpoint, detector, chooser, outliner)


def _require_sound_memory(
    run: RunFolder, settings: Settings, artifacts: Artifacts, memory: Weights
) -> None:
    blank = np.zeros((1, *settings.features.shape), np.float32)
    predictor = MemoryPredictor(settings.model_config, memory, artifacts.normaliser)
    try:
        artifacts.vocabulary.decode(predictor.predict(Inputs(blank, blank), 1, False).tokens[0])
    except (LookupError, ValueError, TypeError):
        raise run.damaged(names.arrays(weights_name(settings))) from None


def load(
    workdir: Path | str | None = None,
    *,
    language_model: Path | str | None = None,
    endpoint: str | None = None,
    trust_code: bool = False,
    bands: str = "",
    value_range: str = "",
    weights: str = "",
    threshold: float = USUAL_THRESHOLD,
    **decoding: Any,
) -> Captioner:
    """The best model of a run, of an export, or of an export's OWNER/NAME on the hub.

    Without one, sentences are measured, and `language_model` names things: a SmolVLM, or a model at
    an OpenAI-compatible `endpoint`. For a run of --model=vlm, it says where its own now lies.
    `bands`, `value_range`, `weights` and `threshold` are those of `changes`; a run has its own.
    `decoding` replaces the run's own: decode="beam", beam_size=3 and so on.
    `trust_code` allows importing a model or backbone that the run names, from outside diffjax.
    """
    moved: dict[str, Any] = {"language_model": language_model} if language_model else {}
    detector = UntrainedModel(Levels(bands, value_range), weights, threshold)
    if workdir is None:
        if chosen := sorted(name for name, value in decoding.items() if value is not None):
            raise SettingsError(f"--{chosen[0]} needs a trained run; give its --workdir.")
        if endpoint:
            return Captioner(
                replace(detector, endpoint=Endpoint(endpoint, str(language_model or "")))
            )
        source = Settings(model="vlm", language_model=language_model or NAMING).language_model
        return Captioner(replace(detector, language_model=source))
    if endpoint:
        raise SettingsError("--endpoint words captions without a run; leave it or --workdir out.")
    if detector != UntrainedModel():
        raise SettingsError(
            "A run reads and judges images as it did in training; leave out --bands, "
            "--value_range, --weights and --threshold, or --workdir."
        )
    run = run_or_download(workdir)
    settings = stored_settings(run, trust_code=trust_code, needs_data=False)
    if moved and "language_model" not in settings.options():
        raise SettingsError(f"{run.path} holds --model={settings.model}, with no language model.")
    model = restore(run, replace(with_chosen_decoding(settings, decoding), **moved))
    source = str(run.path.absolute() if Path(workdir).expanduser().exists() else workdir)
    options = {"trust_code": trust_code, **moved, **decoding}
    return Captioner(model, (_loaded_once, (source, tuple(options.items()))))


@functools.lru_cache(1)
def _loaded_once(source: str, options: tuple[tuple[str, Any], ...]) -> Captioner:
    """A worker may unpickle it for each batch."""
    return load(source, **dict(options))
