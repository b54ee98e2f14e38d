"""From a batch of features to tokens, in the way that the settings ask for."""

import functools
import operator
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from diffjax.decoding.consensus import consensus, votes_no_change
from diffjax.devices import Copies, on_all_devices
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.models.config import MemorisingConfig
from diffjax.records import Weights
from diffjax.workflows.network import Given, Network
from diffjax.workflows.restoring import Fixtures

_FIRST_SAMPLES, _SAMPLES_FOR_CONFIDENCE = 32, 16


class Inputs(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    given: Given  # arrays [B, ...] for the model's `Context`, by field

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray, **given: np.ndarray) -> "Inputs":
        """Short arrays are padded as the grids are, with copies of their last row."""
        given = {"change_bias": np.zeros(1, np.float32)} | given
        rows = np.arange(len(before))
        return cls(before, after, {k: v.take(rows, 0, mode="clip") for k, v in given.items()})


class Predictor(Protocol):
    @property
    def weights(self) -> Weights: ...

    def predict(self, inputs: Inputs) -> tuple[np.ndarray, Any]:
        """Tokens [B, T]; and samples [B, K, T], or None from a model that has no probabilities."""

    def maps(self, inputs: Inputs, tokens: np.ndarray) -> Any:
        """What `Network.explain` gives, or None for a model that has no attention."""

    def change_logits(self, inputs: Inputs) -> Any:
        """[B], or None from a model that does not decide whether anything changed."""


@dataclass(frozen=True)
class MemoryPredictor:
    config: MemorisingConfig
    weights: Weights
    normaliser: Normaliser

    def predict(self, inputs: Inputs) -> tuple[np.ndarray, None]:
        grids = (normalise(self.normaliser, grid) for grid in (inputs.before, inputs.after))
        return self.config.recall(self.weights, *grids), None

    def maps(self, inputs: Inputs, tokens: np.ndarray) -> None:
        return None

    def change_logits(self, inputs: Inputs) -> None:
        return None


class NetworkPredictor:
    """`for_validation` decodes sooner, and never at random."""

    def __init__(
        self, network: Network, params: Weights, fixtures: Fixtures, for_validation: bool = False
    ):
        vocabulary, phrasing = fixtures.vocabulary, fixtures.phrasing
        self._network, self._fixed = network, Copies((params, fixtures.normaliser))
        self.weights = params
        self._vocabulary, self._phrasing = vocabulary, phrasing
        self._decoding, self._samples = network.settings.decoding, network.settings.samples
        if for_validation:
            # One sample a pair would make the choice of the best model a matter of luck.
            self._decoding = "greedy" if self._decoding == "sample" else self._decoding
            self._samples = min(self._samples, _FIRST_SAMPLES)
        guarded = network.settings.repeat_guard
        self._may_double = np.isin(vocabulary.words, phrasing.doubled) if guarded else None

    def tokens(self, inputs: Inputs) -> np.ndarray:
        if self._decoding == "consensus":
            return self.predict(inputs)[0]
        if self._decoding == "sample":
            return self._draw(inputs, 1)[:, 0]
        beams = self._network.settings.beams if self._decoding == "beam" else 1
        return np.asarray(
            self._network.search(*self._fixed.here(), *inputs, beams, self._may_double)
        )

    def predict(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        if self._decoding != "consensus":
            return self.tokens(inputs), self._draw(inputs, _SAMPLES_FOR_CONFIDENCE)
        drawn = self._draw(inputs, min(self._samples, _FIRST_SAMPLES))
        chosen: list[list[int]] = []
        arrays = jax.tree.leaves(inputs)
        for i, samples in enumerate(drawn.tolist()):
            if i and all(np.array_equal(array[i], array[i - 1]) for array in arrays):
                chosen.append(chosen[-1])  # A batch is padded with copies of its last pair.
                continue
            words = list(map(self._vocabulary.decode, samples))
            if self._samples > len(samples) and not votes_no_change(words, self._phrasing):
                # Only a change is worth many samples. Alone, they need not wait for other pairs'.
                alone = jax.tree.map(operator.itemgetter(slice(i, i + 1)), inputs)
                samples += self._draw_more(alone, self._samples - len(samples))
                words = list(map(self._vocabulary.decode, samples))
            chosen.append(samples[consensus(words, self._phrasing)])
        return np.array(chosen), drawn

    def _draw_more(self, pair: Inputs, count: int) -> list[list[int]]:
        """In two halves side by side, since one does not keep two cores busy."""
        halves = on_all_devices(functools.partial(self._draw, pair, -(-count // 2)), (1, 2))
        return np.concatenate(list(halves), 1)[0, :count].tolist()

    def _draw(self, inputs: Inputs, count: int, turn: int = 0) -> np.ndarray:
        # Seeded by its own features, a pair gets the same caption alone and in any batch.
        seeds = [
            zlib.crc32(one.tobytes() + other.tobytes(), self._network.settings.seed) ^ turn
            for one, other in zip(inputs.before, inputs.after, strict=True)
        ]
        options = (count, np.array(seeds, np.uint32), self._may_double)
        return np.asarray(self._network.sample(*self._fixed.here(), *inputs, *options))

    def maps(self, inputs: Inputs, tokens: np.ndarray) -> Any:
        return jax.device_get(self._network.explain(*self._fixed.here(), *inputs, tokens))

    def change_logits(self, inputs: Inputs) -> Any:
        return jax.device_get(self._network.change_logits(*self._fixed.here(), *inputs))
