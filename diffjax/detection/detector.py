"""What a run knows about a pair apart from its caption. It serves every model alike."""

import logging
from typing import NamedTuple, Self

import jax
import numpy as np

from diffjax.detection.calibration import probabilities
from diffjax.detection.direction import Movement, is_reversed
from diffjax.detection.distance import distances_of
from diffjax.detection.novelty import novelty, summaries_of
from diffjax.detection.regions import regions_of
from diffjax.detection.scorer import logits_of
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.records import Changes, Weights
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import read_fitted
from diffjax.runs.migrations import migrated_detector

logger = logging.getLogger(__name__)

SCORER = "scorer."
_SHARE_OF_HIGHEST = 0.6  # that a cell of a region scores
_STANDING_OUT = 0.45  # of the way from a calm cell's logit to the highest
_LEAST_DISTANCE = 0.01
_LOGITS_OF_PROGRESS, _BLUR = 35.0, 0.6
# A region's cells get so far from a calm cell's evidence to the highest, and then some logits.
_EXTENT, _MARGIN = 0.3, 2.0
_OF_NEIGHBOUR = 0.55  # a cell with less of the evidence beside it holds only its blur


class _Rating(NamedTuple):
    scores: np.ndarray  # [h, w], from 0 to 1
    change: np.ndarray  # [h, w]: the changed cells' shares, as if the pair had changed
    logits: np.ndarray | None = None  # [h, w]
    logit: float | None = None  # of the pair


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
        return cls(migrated_detector(weights), normaliser)

    @property
    def hears_model(self) -> bool:
        """Whether the verdict also weighs the captioning model's own opinion."""
        return "verdict" in self.weights

    def __call__(self, before: np.ndarray, after: np.ndarray, opinion: float | None) -> Changes:
        """From one pair's grids [h, w, C], and any logit of the model. Regions are in shares."""
        weights = self.weights
        grids = quickly_normalised(self.normaliser, np.stack([before, after]))
        is_novel = bool(novelty(weights, summaries_of(grids)).max() > weights["limit"])
        rated = self._rated(before, after, grids)
        probability = self._probability(rated.logit, opinion)
        changed = bool(rated.change.any()) if probability is None else probability > 0.5
        movement = Movement(grids[1] - grids[0], rated.change * changed * (probability or 1))
        cells = movement.change > 0
        if changed and rated.logits is not None and "direction" in weights:
            cells = _extent(rated.logits, movement.gaps @ weights["direction"])
        return Changes(
            probability,
            changed=changed,
            regions=regions_of(rated.scores, cells),
            unfamiliar=is_novel,
            reversed=is_reversed(weights, movement),
        )

    def logit(self, before: np.ndarray, after: np.ndarray) -> float:
        """The detector's own, from a batch of one pair."""
        slope, offset = self.weights["calibration"]
        return float(slope * logits_of(self._scorer, self.normaliser, before, after)[1][0] + offset)

    def _probability(self, logit: float | None, opinion: float | None) -> float | None:
        if logit is None:
            return None
        line = np.array([1, 0]) if opinion is None else self.weights["verdict"]
        mean = logit if opinion is None else (logit + opinion) / 2
        return round(float(probabilities(np.array(mean), line)), 4)

    def movement(self, before: np.ndarray, after: np.ndarray, changed: bool) -> Movement:
        """Of a pair whose label is known."""
        grids = quickly_normalised(self.normaliser, np.stack([before, after]))
        if not changed:
            return Movement(grids[1] - grids[0], np.zeros(before.shape[:2]))
        rated = self._rated(before, after, grids)
        return Movement(
            grids[1] - grids[0], rated.change * (self._probability(rated.logit, None) or 1)
        )

    def _rated(self, before: np.ndarray, after: np.ndarray, grids: np.ndarray) -> _Rating:
        if not self._scorer:
            distances = distances_of(*grids)  # every pair has a change, so its half height marks it
            least = max(_LEAST_DISTANCE, (np.median(distances) + distances.max()) / 2)
            return _Rating(distances, _shares((distances - least).clip(min=0)))
        (cells,), (pair,) = jax.device_get(
            logits_of(self._scorer, self.normaliser, before[None], after[None])
        )
        slope, offset = line = self.weights["calibration"]
        # Where a change is plain, every cell of its pair is near certainty, but not equally near.
        calm, scores = np.quantile(cells, 0.1), probabilities(cells, line)
        stands_out = cells >= calm + _STANDING_OUT * (cells.max() - calm)
        changed = stands_out & (scores >= _SHARE_OF_HIGHEST * scores.max())
        change = _shares(changed * np.exp(cells.astype(float) - cells.max()))
        return _Rating(scores, change, slope * cells + offset, float(slope * pair + offset))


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
