"""--init_from: another run's weights, carried over to other words and another grid."""

import logging
from dataclasses import dataclass, replace

import jax
import numpy as np

from diffjax.errors import SettingsError
from diffjax.inference.network import Network, model_template
from diffjax.models.config import MemorisingConfig
from diffjax.records import Weights
from diffjax.runs import RunFolder
from diffjax.runs.artifacts import Artifacts, best_params, require_shapes, split_params
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings import Settings
from diffjax.text.interface import Tokenizer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    settings: Settings
    artifacts: Artifacts  # with the backbone as that run left it
    params: Weights

    @classmethod
    def read(cls, workdir: str, trust_code: bool) -> "Source":
        run = RunFolder(workdir)
        settings = stored_settings(run, trust_code=trust_code, needs_data=False)
        if isinstance(settings.model_config, MemorisingConfig):
            raise SettingsError(
                f"--init_from={workdir} is a run of --model={settings.model}, which has no weights "
                "to start from. Name a run of another model, or leave --init_from out."
            )
        artifacts = Artifacts.read(run, settings)
        params, tuned = split_params(best_params(run, settings))
        require_shapes(run, Network(settings, len(artifacts.vocabulary)).template.shapes, params)
        return cls(settings, replace(artifacts, backbone=artifacts.backbone | tuned), params)

    def require_fit(self, settings: Settings) -> None:
        """Flags such as --dropout may differ; those that shape the weights may not."""
        theirs = self.settings
        shapes = Network(theirs, len(self.artifacts.vocabulary)).shapes
        own = replace(shapes, channels=settings.features.channels)
        wanted = {name: x.shape for name, x in model_template(settings, own).shapes.items()}
        chosen = ("model", "backbone", "normalise")
        same = all(getattr(theirs, name) == getattr(settings, name) for name in chosen)
        same &= theirs.backbone_config.weight_shapes() == settings.backbone_config.weight_shapes()
        if not same or settings.weights or wanted != {k: v.shape for k, v in self.params.items()}:
            raise SettingsError(
                f"--init_from={settings.init_from} holds {theirs.model} on {theirs.backbone}, "
                "whose weights do not fit these flags. Leave out --weights, --normalise and the "
                "flags that choose or size the model and the backbone; they come from that run."
            )

    def carried_over(self, network: Network, vocabulary: Tokenizer) -> Weights:
        """A word keeps its weights, a new word starts fresh, and positions are interpolated.

        No model has to say which axes run over words, rows or columns: they are those that grow
        when it is built for one more.
        """
        shapes, (rows, columns) = network.shapes, network.shapes.grid
        grown = [
            model_template(network.settings, larger).shapes
            for larger in (
                replace(shapes, vocabulary_size=shapes.vocabulary_size + 1),
                replace(shapes, grid=(rows + 1, columns)),
                replace(shapes, grid=(rows, columns + 1)),
            )
        ]
        known = {word: i for i, word in enumerate(self.artifacts.vocabulary.words)}
        places = np.array([known.get(word, -1) for word in vocabulary.words])
        logger.info("The other run knows %d of these %d words.", (places >= 0).sum(), len(places))
        places = network.over_room(places, -1)
        weights = jax.device_get(network.template.initial_weights(network.settings.seed))
        for name, fresh in weights.items():
            array = np.asarray(self.params[name])
            by_words, by_rows, by_columns = (
                np.not_equal(larger[name].shape, fresh.shape) for larger in grown
            )
            for axis in np.flatnonzero(by_rows & by_columns).tolist():
                array = _over_other_cells(array, axis, self.settings.features.grid, shapes.grid)
            target = np.where(by_words, array.shape, fresh.shape).tolist()
            if array.shape != tuple(target):
                array = np.asarray(jax.image.resize(array, target, "linear"))
            for axis in np.flatnonzero(by_words).tolist():
                is_known = np.expand_dims(places >= 0, [a for a in range(fresh.ndim) if a != axis])
                array = np.where(is_known, array.take(places, axis), fresh)
            weights[name] = array
        return weights


def _over_other_cells(
    array: np.ndarray, axis: int, old: tuple[int, int], new: tuple[int, int]
) -> np.ndarray:
    """`axis` runs over a whole grid, cell by cell."""
    array = np.moveaxis(array, axis, 0)
    grid = array.reshape(*old, -1)
    resized = np.asarray(jax.image.resize(grid, (*new, grid.shape[-1]), "linear"))
    return np.moveaxis(resized.reshape(-1, *array.shape[1:]), 0, axis)
