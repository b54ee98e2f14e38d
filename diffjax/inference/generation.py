"""From a batch of features to tokens, in the way that the settings ask for."""

import copy
import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from diffjax.devices import Copies, on_all_devices, on_cpu
from diffjax.features.encoder import Inputs
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.inference.decoding.consensus import consensus, votes_no_change
from diffjax.inference.decoding.forecast import Forecast
from diffjax.inference.decoding.ridge import predicted
from diffjax.inference.network import Findings, Network
from diffjax.models.detector import DetectorConfig
from diffjax.records import Weights
from diffjax.runs import names
from diffjax.runs.artifacts import Artifacts
from diffjax.settings import Settings

_FIRST_SAMPLES, _SAMPLES_FOR_CONFIDENCE = 32, 16
CERTAIN = 1e4  # the `change_bias` that makes a model describe a change


def _padded(rows: np.ndarray, inputs: Inputs) -> np.ndarray:
    return rows.take(range(len(inputs.before)), 0, mode="clip")


def _parts(inputs: Inputs, summary: Any, row: int) -> list[np.ndarray]:
    return [part[row] for part in (*summary, inputs.layout)]


class Prediction(NamedTuple):
    tokens: np.ndarray  # [B, T]
    samples: np.ndarray | None = None  # [B, K, T]
    word_chances: np.ndarray | None = None  # [B, V], only along with samples
    support: np.ndarray | None = None  # [B]: how far the detected changes bear each caption out


@dataclass(frozen=True)
class MemoryPredictor:
    """It has neither probabilities nor attention."""

    config: Any  # a `MemorisingConfig`
    weights: Weights
    normaliser: Normaliser

    has_maps = False

    def predict(self, inputs: Inputs, count: int, with_samples: bool) -> Prediction:
        grids = (normalise(self.normaliser, grid) for grid in (inputs.before, inputs.after))
        return Prediction(self.config.recall(self.weights, *grids))

    def maps(self, inputs: Inputs, tokens: np.ndarray) -> Any:
        return None

    def likelihood(self, inputs: Inputs, tokens: np.ndarray, row: int) -> None:
        return None

    def opinion(self, pair: Inputs) -> None:
        return None


class NetworkPredictor:
    def __init__(
        self,
        network: Network,
        params: Weights,
        artifacts: Artifacts,
        settings: Settings,
    ):
        self._network, self._fixed = network, Copies(network.fixed(params, artifacts.normaliser))
        self._settings, self.has_maps = settings, hasattr(network.template.outline, "locate")
        self.weights = params
        self._retrieval: Weights = {}
        self._forecast: Forecast | None = None
        self._vocabulary, self._phrase_counts = artifacts.vocabulary, artifacts.phrase_counts
        doubled = np.isin(self._vocabulary.words, self._phrase_counts.doubled)
        self._may_double = network.over_room(doubled, False) if settings.repeat_guard else None

    def with_chooser(self, weights: Weights) -> "NetworkPredictor":
        """Of the kind that its decoding names."""
        chooser = copy.copy(self)
        chooser.weights = self.weights | weights
        if self._settings.decoding == "retrieval":
            chooser._retrieval = weights
        elif weights:
            chooser._forecast = Forecast(self._phrase_counts, weights)
        return chooser

    def predict(self, inputs: Inputs, count: int, with_samples: bool) -> Prediction:
        """Only the first `count` pairs matter."""
        settings = self._settings
        draws_many = settings.decoding in ("consensus", *names.CHOOSERS)
        if (self._network.is_pretrained or draws_many) and len(inputs.before) > 1 and on_cpu():
            # In a batch, every caption would cost as much as the longest.
            rows = on_all_devices(
                lambda i: self.predict(inputs.rows([i]), 1, with_samples), range(count)
            )
            return jax.tree.map(lambda *own: _padded(np.concatenate(own), inputs), *rows)
        if draws_many:
            drawn, (_, summary, chances) = self._draw(inputs, min(settings.samples, _FIRST_SAMPLES))
            chosen = [self._choose(inputs, i, drawn[i].tolist(), summary) for i in range(count)]
            tokens = _padded(np.array(chosen), inputs)
            if forecast := self._forecast:
                written = map(self._vocabulary.decode, tokens.tolist())
                support = [
                    forecast.support(x, _parts(inputs, summary, i)) for i, x in enumerate(written)
                ]
                return Prediction(tokens, drawn if with_samples else None, None, np.array(support))
            return Prediction(tokens, drawn, chances) if with_samples else Prediction(tokens)
        if settings.decoding == "sample":
            tokens = self._draw(inputs, 1)[0][:, 0]
        else:
            options = (settings.beams if settings.decoding == "beam" else 1, self._may_double)
            tokens = np.asarray(self._network.search(self._fixed.here(), inputs, *options))
        if not with_samples or self._network.is_pretrained:
            return Prediction(tokens)
        drawn, found = self._draw(inputs, _SAMPLES_FOR_CONFIDENCE)
        return Prediction(tokens, drawn, found.word_chances)

    def likelihood(self, inputs: Inputs, tokens: np.ndarray, row: int) -> float | None:
        """Of one pair's caption, from a pretrained model. Its few samples would say less."""
        if not self._network.is_pretrained:
            return None
        pair = inputs.rows([row]), tokens[row : row + 1]
        return float(self._network.likelihood(self._fixed.here(), *pair)[0])

    def opinion(self, pair: Inputs) -> float | None:
        """The model's own logit of a change, for a batch of one."""
        logit = self._network.findings(self._fixed.here(), pair).change_logit
        return None if logit is None else float(logit[0])

    def summary(self, inputs: Inputs) -> Any:
        return jax.device_get(self._network.findings(self._fixed.here(), inputs).summary)

    def _choose(self, inputs: Inputs, row: int, samples: list[list[int]], summary: Any) -> Any:
        words = list(map(self._vocabulary.decode, samples))
        if inputs.change_bias is None:
            is_change = not votes_no_change(words, self._phrase_counts)
        else:
            is_change = inputs.change_bias[row] > 0
        if is_change and self._retrieval:
            scores = predicted(self._retrieval, [part[row] for part in summary])
            return self._retrieval["tokens"][scores.argmax()]
        if is_change and (more := self._settings.samples - len(samples)):
            # Only a change is worth many samples. Alone, they need not wait for other pairs'.
            alone = inputs.rows([row])
            # In two halves side by side, since one does not keep two cores busy.
            halves = on_all_devices(functools.partial(self._draw, alone, -(-more // 2)), (1, 2))
            samples += np.concatenate([drawn for drawn, _ in halves], 1)[0, :more].tolist()
            words = list(map(self._vocabulary.decode, samples))
        stating = [
            i for i, own in enumerate(words) if not self._phrase_counts.is_calm(" ".join(own))
        ]
        if is_change and self._forecast and stating:
            best = self._forecast.best([words[i] for i in stating], _parts(inputs, summary, row))
            return samples[stating[best]]
        return samples[consensus(words, self._phrase_counts, is_change)]

    def _draw(self, inputs: Inputs, count: int, turn: int = 0) -> tuple[np.ndarray, Findings]:
        # With the same draws for all pairs, a pair gets the same caption alone and in any batch,
        # and a nearly identical one gets nearly the same samples, however it was rounded.
        seeds = np.full(len(inputs.before), self._settings.seed % 2**32 ^ turn, np.uint32)
        options = (count, seeds, self._may_double)
        return jax.device_get(self._network.sample(self._fixed.here(), inputs, *options))

    def maps(self, inputs: Inputs, tokens: np.ndarray) -> Any:
        return jax.device_get(self._network.explain(self._fixed.here(), inputs, tokens))


Predictor = MemoryPredictor | NetworkPredictor


def predictor_of(
    network: Network | None,
    params: Weights,
    artifacts: Artifacts,
    settings: Settings,
    chooser: Weights,
) -> Predictor | None:
    if isinstance(config := settings.model_config, DetectorConfig):
        return None
    if network is None:
        return MemoryPredictor(config, params, artifacts.normaliser)
    return NetworkPredictor(network, params, artifacts, settings).with_chooser(chooser)
