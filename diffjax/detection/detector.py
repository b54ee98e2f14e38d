"""What a run knows about a pair apart from its caption. It serves every model alike."""

import logging
from typing import NamedTuple, Self

import jax
import numpy as np

from diffjax.detection.calibration import probabilities
from diffjax.detection.direction import Movement, is_reversed
from diffjax.detection.distance import distances_of
from diffjax.detection.novelty import novelty, summaries_of
from diffjax.detection.regions import regions_of, tight_regions_of
from diffjax.detection.scorer import logits_of
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.records import Region, Weights
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import read_fitted

logger = logging.getLogger(__name__)

SCORER = "scorer."
_LEAST_PROBABILITY = 0.3  # of a pair that gets regions
_SHARE_OF_HIGHEST = 0.6  # that a cell of a region scores
_STANDING_OUT = 0.45  # of the way from a calm cell's logit to the highest
_LEAST_DISTANCE = 0.01
_LOGITS_OF_PROGRESS, _BLUR = 35.0, 0.6
# A region's cells get so far from a calm cell's evidence to the highest, and then some logits.
_EXTENT, _MARGIN = 0.3, 2.0
_OF_NEIGHBOUR = 0.55  # a cell with less of the evidence beside it holds only its blur


class Detection(NamedTuple):
    change_probability: float | None
    unfamiliar: bool
    regions: tuple[Region, ...]  # in shares of the image's width and height
    change_bias: float = 0.0  # for a model that decides whether anything changed
    reversed: bool | None = None


class _Rating(NamedTuple):
    scores: np.ndarray  # [h, w], from 0 to 1
    change: np.ndarray  # as a `Movement` has it
    logits: np.ndarray | None = None
    probability: float | None = None
    bias: float = 0.0


_compiled_normalise = jax.jit(normalise)


def quickly_normalised(normaliser: Normaliser, grids: np.ndarray) -> np.ndarray:
    """NumPy is slow to widen half precision."""
    return np.asarray(_compiled_normalise(normaliser, grids))


class ChangeDetector:
    """Without both changed and unchanged training pairs, `weights` holds no scorer."""

    def __init__(self, weights: Weights, normaliser: Normaliser):
        self.weights, self.normaliser = weights, normaliser
        own = {k.removeprefix(SCORER): v for k, v in weights.items() if k.startswith(SCORER)}
        self._scorer = jax.device_put(own)

    @classmethod
    def read(cls, run: RunFolder, normaliser: Normaliser, tuned: Weights) -> Self | None:
        """None before training has ended, and for the first runs, which have no detector."""
        if not (weights := read_fitted(run, names.DETECTOR, tuned)):
            logger.warning(
                "%s is missing or out of date, so captions come without a change probability, "
                "regions or marks. Restore it from a copy, or run the training command again.",
                run.path / names.arrays(names.DETECTOR),
            )
            return None
        if np.shape(weights.get("centre", 0)) != (2 * len(normaliser["mean"]),):
            raise run.damaged(names.arrays(names.DETECTOR))
        return cls(weights, normaliser)

    def __call__(self, before: np.ndarray, after: np.ndarray) -> Detection:
        """One pair's grids [h, w, C]. Alone, so that its batch cannot change the rounding."""
        weights = self.weights
        grids = quickly_normalised(self.normaliser, np.stack([before, after]))
        is_novel = bool(novelty(weights, summaries_of(grids)).max() > weights["limit"])
        rated = self._rated(before, after, grids)
        movement = Movement(grids[1] - grids[0], rated.change)
        if "direction" not in weights:  # of an earlier release
            regions = regions_of(rated.scores * (rated.change > 0), 0)
        elif rated.logits is None or not rated.change.any():
            regions = tight_regions_of(rated.scores, rated.change > 0)
        else:
            cells = _extent(rated.logits, movement.gaps @ weights["direction"])
            regions = tight_regions_of(rated.scores, cells)
        backwards = is_reversed(weights, movement)
        return Detection(rated.probability, is_novel, regions, rated.bias, backwards)

    def change_bias(self, before: np.ndarray, after: np.ndarray) -> float:
        """A `Detection`'s, without the rest, from a batch of one pair."""
        return self._bias(np.asarray(logits_of(self._scorer, self.normaliser, before, after)[1]))

    def _bias(self, pairs: np.ndarray) -> float:
        slope, offset = self.weights["calibration"]
        return float(slope * pairs[0] + offset + self.weights.get("verdict_offset", 0))

    def movement(self, before: np.ndarray, after: np.ndarray, changed: bool) -> Movement:
        """Of a pair whose label is known."""
        grids = quickly_normalised(self.normaliser, np.stack([before, after]))
        change = self._rated(before, after, grids).change if changed else np.zeros(before.shape[:2])
        return Movement(grids[1] - grids[0], change)

    def _rated(self, before: np.ndarray, after: np.ndarray, grids: np.ndarray) -> _Rating:
        if not self._scorer:
            distances = distances_of(*grids)  # every pair has a change, so its half height marks it
            least = max(_LEAST_DISTANCE, (np.median(distances) + distances.max()) / 2)
            return _Rating(distances, _shares((distances - least).clip(min=0)))
        (cells,), pairs = jax.device_get(
            logits_of(self._scorer, self.normaliser, before[None], after[None])
        )
        slope, offset = line = self.weights["calibration"]
        probability = round(float(probabilities(pairs, line)[0]), 4)
        # Where a change is plain, every cell of its pair is near certainty, but not equally near.
        calm, scores = np.quantile(cells, 0.1), probabilities(cells, line)
        stands_out = cells >= calm + _STANDING_OUT * (cells.max() - calm)
        changed = stands_out & (scores > _SHARE_OF_HIGHEST * scores.max())
        changed &= probability >= _LEAST_PROBABILITY
        change = probability * _shares(changed * np.exp(cells.astype(float) - cells.max()))
        return _Rating(scores, change, slope * cells + offset, probability, self._bias(pairs))


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / (amounts.sum() or 1)


def _extent(logits: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """The changed cells. The scorers find a change, and `progress` outlines it.

    That is how far each cell has moved in the usual direction of change. Its sign is left out, so
    that a change and its reverse get the same cells.
    """
    from scipy import ndimage  # which is slow to import

    evidence = logits + _LOGITS_OF_PROGRESS * np.abs(ndimage.gaussian_filter(progress, _BLUR))
    evidence -= max(0, np.quantile(evidence, 0.1))
    least = np.maximum(
        _EXTENT * evidence.max() + _MARGIN, _OF_NEIGHBOUR * ndimage.maximum_filter(evidence, 3)
    )
    return evidence >= least.clip(max=evidence.max())
