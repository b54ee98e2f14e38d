"""Captioning with a trained run."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from diffjax.backbones.weights import resnet_template
from diffjax.errors import RunError
from diffjax.features.extractor import Extractor
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.layers.template import Template, Weights
from diffjax.models.nearest import NearestIndex
from diffjax.records import AttentionMaps, Caption
from diffjax.settings import Settings
from diffjax.training.checkpoints import Checkpoints
from diffjax.vocabulary import Vocabulary, sentence_of
from diffjax.workflows.caches import cache_root, keep_compiled_programs
from diffjax.workflows.network import Network, split_params
from diffjax.workflows.run_folder import RunFolder

Features = Callable[[Sequence[Any]], np.ndarray]
ImagePair = tuple[Any, Any]

_LARGEST_BATCH = 32
_FEATURE_VALUES_PER_BATCH = 7_000_000


def feature_batches(
    pairs: Sequence[ImagePair], features: Features, settings: Settings
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yields (real pairs, before, after), padded to one size so that all compiles once."""
    affordable = _FEATURE_VALUES_PER_BATCH // int(np.prod(settings.features.shape))
    size = 1 if len(pairs) == 1 else max(1, min(_LARGEST_BATCH, affordable))
    for first in range(0, len(pairs), size):
        batch = pairs[first : first + size]
        grids = features([image for pair in batch for image in pair])
        rows = 2 * np.minimum(np.arange(size), len(batch) - 1)
        yield len(batch), grids[rows], grids[rows + 1]


class Captioner:
    """A trained model with its vocabulary and backbone; `diffjax.load` makes one."""

    def __init__(
        self,
        settings: Settings,
        vocabulary: Vocabulary,
        normaliser: Normaliser,
        backbone: Weights,
        model: tuple[Network, Weights] | NearestIndex,
    ):
        self.settings = settings
        self.vocabulary = vocabulary
        self._normaliser = normaliser
        self._model = model
        tuned: Weights = {}
        if not isinstance(model, NearestIndex):
            params, tuned = split_params(model[1])
            self._model = (model[0], jax.device_put(params))
        self.is_fine_tuned = bool(tuned)
        self.backbone = backbone | tuned

    @functools.cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.settings.features, self.backbone)

    def caption(self, before: Any, after: Any, *, attention: bool = False) -> Caption:
        """Describes the change between two paths, PIL images or arrays, of any sizes."""
        return next(self.caption_many([(before, after)], attention=attention))

    def caption_many(
        self,
        pairs: Sequence[ImagePair],
        *,
        attention: bool = False,
        features: Features | None = None,
    ) -> Iterator[Caption]:
        """Captions (before, after) pairs in batches. `features` replaces the backbone."""
        batches = feature_batches(pairs, features or self.extractor, self.settings)
        for count, before, after in batches:
            maps: Any = None
            if isinstance(self._model, NearestIndex):
                grids = (normalise(self._normaliser, x) for x in (before, after))
                tokens = self._model.look_up(*grids)
            else:
                network, params = self._model
                inputs = (params, self._normaliser, before, after)
                tokens = np.asarray(network.decode(*inputs))
                if attention:
                    maps = jax.device_get(network.explain(*inputs, tokens))
            for i in range(count):
                words = tuple(self.vocabulary.decode(tokens[i].tolist()))
                own = None if maps is None else self._maps_of(maps, i, len(words))
                yield Caption(sentence_of(words), words, own)

    def _maps_of(self, maps: tuple[np.ndarray, Any, Any], pair: int, length: int) -> AttentionMaps:
        words, heads, matching = maps
        grid = self.settings.features.grid
        return AttentionMaps(
            words[pair, :length].reshape(length, 2, *grid).copy(),
            None if heads is None else heads[pair].reshape(-1, *grid).copy(),
            None if matching is None else matching[pair].copy(),
        )


def _require_fit(run: RunFolder, template: Template[Any], weights: Weights) -> None:
    for name, wanted in template.shapes.items():
        found = weights[name].shape if name in weights else "no such array"
        if found != wanted.shape:
            raise RunError(
                f"{run.path}/config.json does not fit the run's weights: its settings need {name} "
                f"to be {wanted.shape}, but found {found}. Undo any edits to the run's files."
            )


def load(workdir: Path | str, *, cache_dir: Path | str | None = None) -> Captioner:
    """The best model of a run. It needs nothing but the run's folder."""
    run = RunFolder(workdir)
    settings = run.settings()
    keep_compiled_programs(cache_root(cache_dir))
    vocabulary = Vocabulary(run.read_json("vocabulary.json"))
    backbone, normaliser = run.read_arrays("backbone"), run.read_arrays("normaliser")
    _require_fit(run, resnet_template(settings.backbone, settings.stage), backbone)
    if settings.model == "nearest":
        index = NearestIndex(**run.read_arrays("nearest"))
        return Captioner(settings, vocabulary, normaliser, backbone, index)
    network = Network(settings, len(vocabulary))
    params = Checkpoints(run.checkpoints).best_params()
    _require_fit(run, network.template, params)
    return Captioner(settings, vocabulary, normaliser, backbone, (network, params))
