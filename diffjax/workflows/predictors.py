"""From two batches of features to tokens, in the way that the settings ask for."""

import zlib
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np

from diffjax.decoding.consensus import consensus, votes_no_change
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.models.config import MemorisingConfig
from diffjax.records import Weights
from diffjax.workflows.network import Network
from diffjax.workflows.restoring import Fixtures

_FIRST_SAMPLES, _SAMPLES_FOR_CONFIDENCE = 32, 16


class Predictor(Protocol):
    @property
    def weights(self) -> Weights: ...

    def predict(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, Any]:
        """Tokens [B, T]; and samples [B, K, T], or None from a model that has no probabilities."""

    def maps(self, before: np.ndarray, after: np.ndarray, tokens: np.ndarray) -> Any:
        """What `Network.explain` gives, or None for a model that has no attention."""


@dataclass(frozen=True)
class MemoryPredictor:
    config: MemorisingConfig
    weights: Weights
    normaliser: Normaliser

    def predict(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, None]:
        grids = (normalise(self.normaliser, grid) for grid in (before, after))
        return self.config.recall(self.weights, *grids), None

    def maps(self, before: np.ndarray, after: np.ndarray, tokens: np.ndarray) -> None:
        return None


class NetworkPredictor:
    """`for_validation` decodes sooner, and never at random."""

    def __init__(
        self, network: Network, params: Weights, fixtures: Fixtures, for_validation: bool = False
    ):
        vocabulary, phrasing = fixtures.vocabulary, fixtures.phrasing
        self._network, self._fixed = network, (jax.device_put(params), fixtures.normaliser)
        self.weights = params
        self._vocabulary, self._phrasing = vocabulary, phrasing
        self._decoding, self._samples = network.settings.decoding, network.settings.samples
        if for_validation:
            # One sample a pair would make the choice of the best model a matter of luck.
            self._decoding = "greedy" if self._decoding == "sample" else self._decoding
            self._samples = min(self._samples, _FIRST_SAMPLES)
        guarded = network.settings.repeat_guard
        self._may_double = np.isin(vocabulary.words, phrasing.doubled) if guarded else None

    def tokens(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        if self._decoding == "consensus":
            return self.predict(before, after)[0]
        if self._decoding == "sample":
            return self._draw(before, after, 1)[:, 0]
        beams = self._network.settings.beams if self._decoding == "beam" else 1
        return np.asarray(
            self._network.search(*self._fixed, before, after, beams, self._may_double)
        )

    def predict(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._decoding != "consensus":
            return self.tokens(before, after), self._draw(before, after, _SAMPLES_FOR_CONFIDENCE)
        drawn = self._draw(before, after, min(self._samples, _FIRST_SAMPLES))
        chosen = []
        for i, samples in enumerate(drawn.tolist()):
            words = list(map(self._vocabulary.decode, samples))
            if self._samples > len(samples) and not votes_no_change(words, self._phrasing):
                # Only a change is worth many samples. Alone, they need not wait for other pairs'.
                samples = self._draw(before[i, None], after[i, None], self._samples)[0].tolist()
                words = list(map(self._vocabulary.decode, samples))
            chosen.append(samples[consensus(words, self._phrasing)])
        return np.array(chosen), drawn

    def _draw(self, before: np.ndarray, after: np.ndarray, count: int) -> np.ndarray:
        # Seeded by its own features, a pair gets the same caption alone and in any batch.
        seeds = [
            zlib.crc32(one.tobytes() + other.tobytes(), self._network.settings.seed)
            for one, other in zip(before, after, strict=True)
        ]
        inputs = (*self._fixed, before, after, count, np.array(seeds, np.uint32))
        return np.asarray(self._network.sample(*inputs, self._may_double))

    def maps(self, before: np.ndarray, after: np.ndarray, tokens: np.ndarray) -> Any:
        return jax.device_get(self._network.explain(*self._fixed, before, after, tokens))
