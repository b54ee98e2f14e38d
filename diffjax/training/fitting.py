"""How a model comes to be, by gradients or by memorising the pairs; and its detector."""

import contextlib
import logging
from typing import Any

import jax

from diffjax.devices import on_cpu
from diffjax.errors import SettingsError
from diffjax.features.normaliser import normalise
from diffjax.inference.network import Network
from diffjax.inference.trained import TrainedModel
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import best_params, split_params, write_fitted
from diffjax.training import parallel
from diffjax.training.choosing import useful_chooser
from diffjax.training.detector import DetectorFitting
from diffjax.training.loop import LoopConfig, Trainer
from diffjax.training.outlining import fit_outliner
from diffjax.training.stages import make_stages
from diffjax.training.training_set import TrainingSet
from diffjax.training.validation import make_validation

logger = logging.getLogger(__name__)


def training_devices(network: Network) -> tuple[int, int]:
    """How many devices train, and in how many parts each takes its share of a batch."""
    settings = network.settings
    if settings.by_scene and settings.accumulate > 1:
        raise SettingsError("--by_scene takes its batch in two halves; leave --accumulate out.")
    if settings.accumulate > 1 and getattr(network.template.outline, "couples_pairs", False):
        raise SettingsError(
            f"--accumulate={settings.accumulate} would change the losses of {settings.model}, "
            "which compare the pairs of a batch. Lower --batch_size or use more devices."
        )
    flags = ("batch_size", *["fine_tune_batch_size"] * settings.fine_tune)
    sizes = {flag: getattr(settings, flag) for flag in flags}
    parts = 2 if settings.by_scene else settings.accumulate
    return parallel.devices_for(sizes, parts, settings.devices), parts


class Fitting:
    """`network` is None for a model that memorises."""

    def __init__(self, run: RunFolder, training: TrainingSet, network: Network | None):
        self._run, self._training, self._network = run, training, network
        self._detector = DetectorFitting(training, {})

    def train(self) -> dict[str, Any]:
        """Leaves the model in the run, and returns what results.json says of the effort."""
        if (network := self._network) is None:
            return self._memorise()
        settings, training = network.settings, self._training
        logger.info(
            "%s on %s has %.2f M parameters to train, and knows %d words.",
            *(settings.model, settings.backbone, network.template.size / 1e6),
            len(training.artifacts.vocabulary),
        )
        (devices, parts), present = training_devices(network), jax.devices()
        if devices < len(present) and not settings.devices:
            logger.warning(
                "Only %d of the %d devices train, because no more can share the batch evenly. "
                "A --batch_size of a multiple of %d would use them all.",
                *(devices, len(present), len(present) * parts),
            )
        loop = LoopConfig(
            settings.last_step,
            settings.eval_every or training.batch_plan.steps_per_epoch,
            settings.patience,
            settings.checkpoint_every,
            settings.log_every,
            settings.parallel,
            settings.tensorboard,
            devices,
        )
        stages = make_stages(training, network, devices)
        validate = make_validation(training, network, self._detector)
        # Tracing and small steps leave cores idle, but several devices would wait for each other.
        has_spare_cores = on_cpu() and devices == 1 and not settings.fine_tune
        with self._detector.meanwhile() if has_spare_cores else contextlib.nullcontext():
            progress = Trainer(self._run.path, stages, validate, loop).run()
        return {
            "train_seconds": round(progress.seconds, 1),
            "steps": progress.step,
            "best_step": progress.best_step,
            "parameters": network.template.size,
            "device": present[0].device_kind,
            "devices": devices,
        }

    def _memorise(self) -> dict[str, Any]:
        training, normaliser = self._training, self._training.artifacts.normaliser
        config: Any = training.settings.model_config
        grids = (
            [normalise(normaliser, grid[: batch.size]) for grid in batch.inputs[:2]]
            for batch in training.batches(training.pairs, training.features)
        )
        tokens = training.encode([pair.captions[0] for pair in training.pairs])
        if parallel.is_first_host():
            self._run.write_arrays(config.file, config.memorise(grids, tokens))
        return {"train_seconds": 0.0, "steps": 0, "best_step": 0, "parameters": 0}

    def calibrate(self) -> TrainedModel:
        """Completes the best model, and leaves what that adds in the run."""
        training, network = self._training, self._network
        checkpoint = best_params(self._run, training.settings)
        params, tuned = split_params(checkpoint)
        fitting = DetectorFitting(training, tuned) if tuned else self._detector
        detector = fitting.beside(network, params)
        write_fitted(self._run, names.DETECTOR, detector.weights, tuned)
        parts = training.settings, training.artifacts, network, checkpoint, detector
        if chooser := useful_chooser(training, TrainedModel.of(*parts, {})):
            write_fitted(self._run, names.CHOOSERS[training.settings.decoding], chooser, params)
        if outliner := fit_outliner(training, training.artifacts.backbone | tuned):
            write_fitted(self._run, names.OUTLINER, outliner.weights, tuned)
        else:
            (self._run.path / names.arrays(names.OUTLINER)).unlink(missing_ok=True)
        return TrainedModel.of(*parts, chooser, outliner)
