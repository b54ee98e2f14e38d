"""What a run knows about a pair apart from its caption. It serves every model alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from diffjax.features.normaliser import Normaliser, normalise
from diffjax.finding.calibration import fit_calibration, probabilities
from diffjax.finding.distance import distances_of
from diffjax.finding.familiarity import fit_familiarity, looks_of, strangeness
from diffjax.finding.regions import regions_of
from diffjax.finding.scorer import fit_scorers, logits_of
from diffjax.records import Region, Weights

_SCORER = "scorer."
_LEAST_PROBABILITY = 0.3  # of a pair that gets regions
_SHARE_OF_HIGHEST = 0.6  # that a cell of a region scores
_STANDING_OUT = 0.45  # of the way from a calm cell's logit to the highest
_LEAST_DISTANCE = 0.01
_PAIRS_FOR_FAMILIARITY = 1000


class Finding(NamedTuple):
    change_probability: float | None
    unfamiliar: bool
    regions: tuple[Region, ...]  # in shares of the image's width and height
    change_bias: float = 0.0  # for a model that decides whether anything changed


@dataclass(frozen=True)
class Labelled:
    """Pairs of images, whether each changed, and their features."""

    pairs: Sequence[tuple[Any, Any]]
    changed: np.ndarray
    features: Callable[[Sequence[Any]], np.ndarray]

    def grids(self, numbers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        before, after = (self.features([self.pairs[i][side] for i in numbers]) for side in (0, 1))
        return before, after

    def batches(self, every: int = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Of one pair each, as captioning has them."""
        return (self.grids([number]) for number in range(0, len(self.pairs), every))


class Finder:
    """Without both changed and unchanged training pairs, `weights` holds no scorer."""

    def __init__(self, weights: Weights, normaliser: Normaliser):
        self.weights, self._normaliser = weights, normaliser
        own = {k.removeprefix(_SCORER): v for k, v in weights.items() if k.startswith(_SCORER)}
        self._scorer = jax.device_put(own)

    @classmethod
    def fit(
        cls,
        train: Labelled,
        val: Labelled,
        normaliser: Normaliser,
        seed: int,
        groups: Sequence[int] = (),
    ) -> "Finder":
        def looks(split: Labelled) -> np.ndarray:
            batches = split.batches(every=-(-len(split.pairs) // _PAIRS_FOR_FAMILIARITY))
            return np.stack([looks_of(normalise(normaliser, np.concatenate(x))) for x in batches])

        weights = fit_familiarity(looks(train), looks(val))
        if train.changed.any() and not train.changed.all():
            scorer = fit_scorers(train.grids, train.changed, normaliser, seed, groups)
            logits = np.concatenate([logits_of(scorer, normaliser, *x)[1] for x in val.batches()])
            weights |= {_SCORER + name: array for name, array in scorer.items()}
            weights["calibration"] = fit_calibration(logits, val.changed)
        return cls(weights, normaliser)

    def beside(self, model_logits: np.ndarray, val: Labelled) -> "Finder":
        """With `change_bias` set so that a model's logit plus it is over 0 for a likely change."""
        own = [self(before[0], after[0]).change_bias for before, after in val.batches()]
        slope, offset = fit_calibration((model_logits + own) / 2, val.changed)
        return Finder(self.weights | {"verdict_offset": 2 * offset / slope}, self._normaliser)

    def __call__(self, before: np.ndarray, after: np.ndarray) -> Finding:
        """One pair's grids [h, w, C]. Alone, so that its batch cannot change the rounding."""
        weights, grids = self.weights, normalise(self._normaliser, np.stack([before, after]))
        is_strange = bool(strangeness(weights, looks_of(grids)).max() > weights["limit"])
        if not self._scorer:
            distances = distances_of(*grids)  # every pair has a change, so its half height marks it
            least = max(_LEAST_DISTANCE, (np.median(distances) + distances.max()) / 2)
            return Finding(None, is_strange, regions_of(distances, least))
        cells, pairs = jax.device_get(
            logits_of(self._scorer, self._normaliser, before[None], after[None])
        )
        probability = round(float(probabilities(pairs, weights["calibration"])[0]), 4)
        slope, offset = weights["calibration"]
        bias = float(slope * pairs[0] + offset + weights.get("verdict_offset", 0))
        if probability < _LEAST_PROBABILITY:
            return Finding(probability, is_strange, (), bias)
        # Where a change is plain, every cell of its pair is near certainty, but not equally near.
        calm = np.quantile(cells, 0.1)
        stands_out = cells[0] >= calm + _STANDING_OUT * (cells.max() - calm)
        scores = probabilities(cells[0], weights["calibration"]) * stands_out
        regions = regions_of(scores, _SHARE_OF_HIGHEST * scores.max())
        return Finding(probability, is_strange, regions, bias)
