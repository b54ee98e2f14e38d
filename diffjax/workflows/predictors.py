"""From two batches of features to tokens, in the way that the settings ask for."""

import zlib
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np

from diffjax.decoding.consensus import consensus
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.models.config import MemorisingConfig
from diffjax.records import Weights
from diffjax.workflows.network import Network
from diffjax.workflows.restoring import Fixtures


class Predictor(Protocol):
    def tokens(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """[B, T]."""

    def maps(self, before: np.ndarray, after: np.ndarray, tokens: np.ndarray) -> Any:
        """What `Network.explain` gives, or None for a model that has no attention."""


@dataclass(frozen=True)
class MemoryPredictor:
    config: MemorisingConfig
    memory: Weights
    normaliser: Normaliser

    def tokens(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        grids = (normalise(self.normaliser, grid) for grid in (before, after))
        return self.config.recall(self.memory, *grids)

    def maps(self, before: np.ndarray, after: np.ndarray, tokens: np.ndarray) -> None:
        return None


class NetworkPredictor:
    """`decoding` replaces that of the network's settings."""

    def __init__(self, network: Network, params: Weights, fixtures: Fixtures, decoding: str = ""):
        vocabulary, phrasing = fixtures.vocabulary, fixtures.phrasing
        self._network, self._fixed = network, (jax.device_put(params), fixtures.normaliser)
        self._vocabulary, self._phrasing = vocabulary, phrasing
        self._decoding = decoding or network.settings.decoding
        guarded = network.settings.repeat_guard
        self._may_double = np.isin(vocabulary.words, phrasing.doubled) if guarded else None

    def tokens(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        network, settings = self._network, self._network.settings
        inputs = (*self._fixed, before, after)
        if self._decoding in ("greedy", "beam"):
            beams = settings.beams if self._decoding == "beam" else 1
            return np.asarray(network.search(*inputs, beams, self._may_double))
        # Seeded by its own features, a pair gets the same caption alone and in any batch.
        seeds = [
            zlib.crc32(one.tobytes() + other.tobytes(), settings.seed)
            for one, other in zip(before, after, strict=True)
        ]
        count = settings.samples if self._decoding == "consensus" else 1
        drawn = network.sample(*inputs, count, np.array(seeds, np.uint32), self._may_double)
        return np.array([self._most_agreed(samples) for samples in np.asarray(drawn).tolist()])

    def _most_agreed(self, samples: list[list[int]]) -> list[int]:
        return samples[consensus(list(map(self._vocabulary.decode, samples)), self._phrasing)]

    def maps(self, before: np.ndarray, after: np.ndarray, tokens: np.ndarray) -> Any:
        return jax.device_get(self._network.explain(*self._fixed, before, after, tokens))
