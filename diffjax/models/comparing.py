"""What the models share that start from the comparison of pixels."""

from dataclasses import dataclass

import numpy as np

from diffjax.images.comparison import PixelChanges, Tolerance, compare_pixels
from diffjax.models.config import ModelConfig
from diffjax.options import option


@dataclass(frozen=True)
class ComparingConfig(ModelConfig):
    """What its weights were trained on depends on the tolerance, so that is stored with them."""

    obeys_verdict = makes_proposals = proposes_at_full_size = True

    shake: int = option(Tolerance.shake, "Pixels by which a fixed camera may move.", most=16)
    jitter: int = option(Tolerance.jitter, "Pixels by which an edge may move.", least=1, most=8)
    noise_level: int = option(Tolerance.noise_level, "Levels of 255 that are noise.", least=1)
    gap: float = option(Tolerance.gap, "Changes so near, as a share of the image, are one.", most=1)

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.shake, self.jitter, self.noise_level, self.gap)

    def compare(self, before: np.ndarray, after: np.ndarray) -> PixelChanges:
        return compare_pixels(before, after, self.tolerance)
