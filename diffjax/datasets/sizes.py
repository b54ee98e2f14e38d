"""How large a training split and its images are, as a model's `fitted` is told it."""

import math
from dataclasses import dataclass

from diffjax.datasets.recipes import size
from diffjax.options import Values


def usual_steps(pairs: int) -> int:
    return min(30_000, max(300, 100 * round(0.7 * math.sqrt(pairs))))


@dataclass(frozen=True)
class DataSize:
    pairs: int
    changed_pairs: int
    captions: int
    width: float  # of a usual image
    height: float
    is_unsteady: bool  # light or season alter every pixel
    affordable_pixels: int  # the most that so many pairs can afford
    backbone_pixels: int  # the most that the backbone can afford
    detector_pixels: int

    def image_size(self, most_pixels: int, most_zoom: float = 2) -> Values:
        """Keeps the images' shape."""
        zoom = min(most_zoom, math.sqrt(most_pixels / (self.width * self.height)))
        sides = (8 * round(side * zoom / 8) for side in (self.height, self.width))
        return size(*(min(2048, max(32, side)) for side in sides))

    def detector_size(self) -> Values:
        """For the models that read few cells, which can therefore share their features."""
        return self.image_size(self.detector_pixels)

    def captions_per_pair(self, most: int) -> int:
        return min(most, max(1, round(self.captions / self.pairs)))
