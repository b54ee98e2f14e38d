"""What a run knows about a pair apart from its caption. It serves every model alike."""

from typing import NamedTuple, Self

import jax
import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.detection.calibration import probabilities
from diffjax.detection.distance import distances_of
from diffjax.detection.novelty import novelty, summaries_of
from diffjax.detection.regions import regions_of
from diffjax.detection.scorer import logits_of
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.records import Region, Weights
from diffjax.runs import RunFolder, names

SCORER = "scorer."
_LEAST_PROBABILITY = 0.3  # of a pair that gets regions
_SHARE_OF_HIGHEST = 0.6  # that a cell of a region scores
_STANDING_OUT = 0.45  # of the way from a calm cell's logit to the highest
_LEAST_DISTANCE = 0.01


class Detection(NamedTuple):
    change_probability: float | None
    unfamiliar: bool
    regions: tuple[Region, ...]  # in shares of the image's width and height
    change_bias: float = 0.0  # for a model that decides whether anything changed
    reversed: bool | None = None


def _mark(tuned: Weights) -> np.ndarray:
    """Of the features that a detector was fitted on, which further fine-tuning changes."""
    return np.frombuffer(bytes.fromhex(weights_digest(tuned)), np.uint8)


class ChangeDetector:
    """Without both changed and unchanged training pairs, `weights` holds no scorer."""

    def __init__(self, weights: Weights, normaliser: Normaliser):
        self.weights, self.normaliser = weights, normaliser
        own = {k.removeprefix(SCORER): v for k, v in weights.items() if k.startswith(SCORER)}
        self._scorer = jax.device_put(own)

    @classmethod
    def read(cls, run: RunFolder, normaliser: Normaliser, tuned: Weights) -> Self | None:
        """None before training has ended, and for the first runs, which have no detector."""
        if not run.has(names.arrays(names.DETECTOR)):
            return None
        weights = run.read_arrays(names.DETECTOR)
        if np.shape(weights.get("centre", 0)) != (2 * len(normaliser["mean"]),):
            raise run.damaged(names.arrays(names.DETECTOR))
        is_current = np.array_equal(weights.pop("tuned", ()), _mark(tuned))
        return cls(weights, normaliser) if is_current else None

    def write(self, run: RunFolder, tuned: Weights) -> None:
        run.write_arrays(names.DETECTOR, self.weights | {"tuned": _mark(tuned)})

    def __call__(self, before: np.ndarray, after: np.ndarray) -> Detection:
        """One pair's grids [h, w, C]. Alone, so that its batch cannot change the rounding."""
        weights, grids = self.weights, normalise(self.normaliser, np.stack([before, after]))
        is_novel = bool(novelty(weights, summaries_of(grids)).max() > weights["limit"])
        if not self._scorer:
            distances = distances_of(*grids)  # every pair has a change, so its half height marks it
            least = max(_LEAST_DISTANCE, (np.median(distances) + distances.max()) / 2)
            return Detection(None, is_novel, regions_of(distances, least))
        cells, pairs = jax.device_get(
            logits_of(self._scorer, self.normaliser, before[None], after[None])
        )
        probability = round(float(probabilities(pairs, weights["calibration"])[0]), 4)
        slope, offset = weights["calibration"]
        bias = float(slope * pairs[0] + offset + weights.get("verdict_offset", 0))
        if probability < _LEAST_PROBABILITY:
            return Detection(probability, is_novel, (), bias)
        # Where a change is plain, every cell of its pair is near certainty, but not equally near.
        calm = np.quantile(cells, 0.1)
        stands_out = cells[0] >= calm + _STANDING_OUT * (cells.max() - calm)
        scores = probabilities(cells[0], weights["calibration"]) * stands_out
        regions = regions_of(scores, _SHARE_OF_HIGHEST * scores.max())
        return Detection(probability, is_novel, regions, bias)
