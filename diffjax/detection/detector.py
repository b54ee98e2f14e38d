"""What a run knows about a pair apart from its caption. It serves every model alike."""

import logging
from typing import NamedTuple, Self

import jax
import numpy as np

from diffjax.detection.calibration import probabilities
from diffjax.detection.direction import Movement, is_reversed
from diffjax.detection.distance import distances_of
from diffjax.detection.kinds import regions_among
from diffjax.detection.novelty import novelty, summaries_of
from diffjax.detection.regions import best_first
from diffjax.detection.scorer import logits_of
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.records import Changes, Weights
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import read_fitted
from diffjax.runs.migrations import FIRST_EXTENT, first_extent, migrated_detector

logger = logging.getLogger(__name__)

SCORER = "scorer."


class Tuning(NamedTuple):
    """Stored among a detector's weights, so that new values here change no run."""

    # The core of a change, which says whether it is reversed:
    standing_out: float = 0.45  # of the way from a calm cell's logit to the highest
    share_of_highest: float = 0.6  # of the cells' probabilities
    least_distance: float = 0.01  # between the features, where no pair of training was unchanged
    # Its extent, which the regions cover:
    progress_weight: float = 35.0  # in logits
    progress_blur: float = 0.6  # in cells
    extent: float = 0.4  # of the highest evidence
    # On photographs, doubt about the change foretells a poor caption better than doubt about words.
    wording_weight: float = 0.25  # in a caption's confidence, beside the probability

    def arrays(self) -> Weights:
        return {name: np.array(value) for name, value in self._asdict().items()}


class _Rating(NamedTuple):
    scores: np.ndarray  # [h, w], from 0 to 1
    core: np.ndarray  # [h, w]: each cell's share in the change, if there is one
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
        self.tuning = Tuning(*(float(weights[name]) for name in Tuning._fields))
        own = {k.removeprefix(SCORER): v for k, v in weights.items() if k.startswith(SCORER)}
        self._scorer = jax.device_put(own)

    @classmethod
    def read(cls, run: RunFolder, normaliser: Normaliser, tuned: Weights) -> Self | None:
        """None where the run has none for these weights, as before training has ended."""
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
        from scipy import ndimage  # which is slow to import

        grids = quickly_normalised(self.normaliser, np.stack([before, after]))
        rated = self._rated(before, after, grids)
        probability = self._probability(rated.logit, opinion)
        changed = bool(rated.core.any()) if probability is None else probability > 0.5
        movement = Movement(grids[1] - grids[0], rated.core * changed * (probability or 1))
        cells = self._extent(rated, movement.gaps) & changed
        return Changes(
            probability,
            changed=changed,
            regions=best_first(
                regions_among(
                    grids[0],
                    grids[1],
                    rated.scores,
                    ndimage.label(cells)[0],
                    cells,
                    is_normalised=True,
                )
            ),
            unfamiliar=bool(
                novelty(self.weights, summaries_of(grids)).max() > self.weights["limit"]
            ),
            reversed=is_reversed(self.weights, movement),
        )

    def logit(self, before: np.ndarray, after: np.ndarray) -> float:
        """The detector's own, from a batch of one pair."""
        slope, offset = self.weights["calibration"]
        return float(slope * logits_of(self._scorer, self.normaliser, before, after)[1][0] + offset)

    def movement(self, before: np.ndarray, after: np.ndarray, changed: bool) -> Movement:
        """Of a pair whose label is known."""
        grids = quickly_normalised(self.normaliser, np.stack([before, after]))
        if not changed:
            return Movement(grids[1] - grids[0], np.zeros(before.shape[:2]))
        rated = self._rated(before, after, grids)
        probability = self._probability(rated.logit, None)
        return Movement(
            grids[1] - grids[0], rated.core * (1 if probability is None else probability)
        )

    def _probability(self, logit: float | None, opinion: float | None) -> float | None:
        if logit is None:
            return None
        line = np.array([1, 0]) if opinion is None else self.weights["verdict"]
        mean = logit if opinion is None else (logit + opinion) / 2
        return round(float(probabilities(np.array(mean), line)), 4)

    def _rated(self, before: np.ndarray, after: np.ndarray, grids: np.ndarray) -> _Rating:
        tuning = self.tuning
        if not self._scorer:
            distances = distances_of(*grids)  # A change is marked from its half height.
            least = max(tuning.least_distance, (np.median(distances) + distances.max()) / 2)
            return _Rating(distances, _shares((distances - least).clip(min=0)))
        (cells,), (pair,) = jax.device_get(
            logits_of(self._scorer, self.normaliser, before[None], after[None])
        )
        slope, offset = line = self.weights["calibration"]
        # Where a change is plain, every cell of its pair is near certainty, but not equally near.
        calm, scores = np.quantile(cells, 0.1), probabilities(cells, line)
        is_core = cells >= calm + tuning.standing_out * (cells.max() - calm)
        is_core &= scores >= tuning.share_of_highest * scores.max()
        core = _shares(is_core * np.exp(cells.astype(float) - cells.max()))
        return _Rating(scores, core, slope * cells + offset, float(slope * pair + offset))

    def _extent(self, rated: _Rating, gaps: np.ndarray) -> np.ndarray:
        """The changed cells. The scorers find a change, and its *progress* outlines it.

        That is how far each cell has moved in the usual direction of change. Its sign is left out,
        so that a change and its reverse get the same cells.
        """
        from scipy import ndimage  # which is slow to import

        if rated.logits is None or "direction" not in self.weights:
            return rated.core > 0
        tuning = self.tuning
        progress = ndimage.gaussian_filter(gaps @ self.weights["direction"], tuning.progress_blur)
        evidence = rated.logits + tuning.progress_weight * np.abs(progress)
        if tuning.extent == FIRST_EXTENT:
            return first_extent(evidence)
        return evidence >= min(tuning.extent * evidence.max(), evidence.max())


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / (amounts.sum() or 1)
