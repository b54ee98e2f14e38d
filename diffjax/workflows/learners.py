"""The two ways in which a model comes to be: by gradients, or by memorising the pairs."""

import logging
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np

from diffjax.errors import SettingsError
from diffjax.features.normaliser import normalise
from diffjax.features.pair_batches import feature_batches
from diffjax.models.config import MemorisingConfig
from diffjax.records import Weights
from diffjax.runs import RunFolder
from diffjax.settings import Settings
from diffjax.training import parallel
from diffjax.training.loop import LoopConfig, Trainer
from diffjax.workflows.materials import Materials
from diffjax.workflows.network import Network, split_params
from diffjax.workflows.predictors import MemoryPredictor, NetworkPredictor, Predictor
from diffjax.workflows.restoring import Fixtures, best_params, require_shapes
from diffjax.workflows.stages import make_stages
from diffjax.workflows.validation import make_validation

logger = logging.getLogger(__name__)


class Learner(Protocol):
    def check(self) -> None:
        """Refuses settings that cannot work, before any time is spent."""

    def fit(self, run: RunFolder, materials: Materials) -> dict[str, Any]:
        """Leaves the model in the run, and returns what results.json says of the effort."""

    def restore(self, run: RunFolder, fixtures: Fixtures) -> tuple[Predictor, Weights]:
        """The best model, and the backbone's weights that it has changed."""


def learner_for(settings: Settings) -> Learner:
    if isinstance(settings.model_config, MemorisingConfig):
        return _ByMemory(settings, settings.model_config)
    return _ByGradients(settings)


@dataclass(frozen=True)
class _ByGradients:
    settings: Settings

    def check(self) -> None:
        settings = self.settings
        if settings.model_config.map_exploration and not settings.self_critical_steps:
            raise SettingsError("--raf is part of the self-critical stage, so that needs steps.")
        if settings.by_scene and settings.accumulate > 1:
            raise SettingsError("--by_scene takes its batch in two halves; leave --accumulate out.")
        self._devices()
        model = Network(settings, vocabulary_size=8).template.outline
        if settings.accumulate > 1 and getattr(model, "couples_pairs", False):
            raise SettingsError(
                f"--accumulate={settings.accumulate} would change the losses of {settings.model}, "
                "which compare the pairs of a batch. Lower --batch_size or use more devices."
            )

    @property
    def _parts(self) -> int:
        """In which each device takes its share of a batch."""
        return 2 if self.settings.by_scene else self.settings.accumulate

    def _devices(self) -> int:
        settings = self.settings
        flags = ("batch_size", *["fine_tune_batch_size"] * settings.fine_tune)
        sizes = {flag: getattr(settings, flag) for flag in flags}
        return parallel.devices_for(sizes, self._parts, settings.devices)

    def fit(self, run: RunFolder, materials: Materials) -> dict[str, Any]:
        settings, words = self.settings, len(materials.fixtures.vocabulary)
        network = Network(settings, words)
        logger.info(
            "%s on %s has %.2f M parameters and knows %d words.",
            *(settings.model, settings.backbone, network.template.size / 1e6, words),
        )
        devices, present = self._devices(), jax.devices()
        if devices < len(present) and not settings.devices:
            logger.warning(
                "Only %d of the %d devices train, because no more can share the batch evenly. "
                "A --batch_size of a multiple of %d would use them all.",
                *(devices, len(present), len(present) * self._parts),
            )
        loop = LoopConfig(
            settings.last_step,
            settings.eval_every or materials.plan.steps_per_epoch,
            settings.patience,
            settings.checkpoint_every,
            settings.log_every,
            settings.parallel,
            settings.tensorboard,
            devices,
        )
        stages = make_stages(materials, network, devices)
        progress = Trainer(run.path, stages, make_validation(materials, network), loop).run()
        return {
            "train_seconds": round(progress.seconds, 1),
            "steps": progress.step,
            "best_step": progress.best_step,
            "parameters": network.template.size,
            "device": present[0].device_kind,
            "devices": devices,
        }

    def restore(self, run: RunFolder, fixtures: Fixtures) -> tuple[Predictor, Weights]:
        network = Network(self.settings, len(fixtures.vocabulary))
        params, tuned = split_params(best_params(run))
        require_shapes(run, network.template.shapes, params)
        return NetworkPredictor(network, params, fixtures), tuned


@dataclass(frozen=True)
class _ByMemory:
    settings: Settings
    config: MemorisingConfig

    def check(self) -> None:
        if self.settings.self_critical_steps or self.settings.init_from:
            raise SettingsError(
                f"--model={self.settings.model} has no weights, so --self_critical_steps and "
                "--init_from do not apply."
            )

    def fit(self, run: RunFolder, materials: Materials) -> dict[str, Any]:
        images = [(pair.before, pair.after) for pair in materials.pairs]
        normaliser = materials.fixtures.normaliser
        grids = (
            (normalise(normaliser, before[:count]), normalise(normaliser, after[:count]))
            for count, before, after in feature_batches(
                images, materials.features, self.settings.features
            )
        )
        tokens = materials.encode([pair.captions[0] for pair in materials.pairs])
        if parallel.is_first_host():
            run.write_arrays(self.config.file, self.config.memorise(grids, tokens))
        return {"train_seconds": 0.0, "steps": 0, "best_step": 0, "parameters": 0}

    def restore(self, run: RunFolder, fixtures: Fixtures) -> tuple[Predictor, Weights]:
        memory = run.read_arrays(self.config.file)
        blank = np.zeros((1, *self.settings.features.shape), np.float32)
        try:
            fixtures.vocabulary.decode(self.config.recall(memory, blank, blank)[0].tolist())
        except (LookupError, ValueError, TypeError):
            raise run.damaged(f"{self.config.file}.safetensors") from None
        return MemoryPredictor(self.config, memory, fixtures.normaliser), {}
