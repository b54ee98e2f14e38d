"""How large a training split and its images are, which the quick recipes are fitted to."""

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
    backbone_pixels: int  # the most that the backbone can afford
    is_unsteady: bool = False  # light or season alter every pixel

    @property
    def affordable_pixels(self) -> int:
        """Few images can afford more pixels, which small changes need."""
        return 480 * 360 if self.pairs <= 2000 else 320 * 240 if self.pairs <= 10_000 else 224**2

    def image_size(self, most_pixels: int, most_zoom: float = 2) -> Values:
        """Keeps the images' shape."""
        zoom = min(most_zoom, math.sqrt(most_pixels / (self.width * self.height)))
        sides = (8 * round(side * zoom / 8) for side in (self.height, self.width))
        return size(*(min(2048, max(32, side)) for side in sides))

    def detector_size(self) -> Values:
        """For the models that read few cells, which can therefore share their features."""
        pixels = min(self.affordable_pixels, self.backbone_pixels)
        if self.is_unsteady:  # where enlarging an image further shows nothing new
            pixels = min(pixels, max(256**2, round(self.width * self.height)))
        return self.image_size(pixels)

    def captions_per_pair(self, most: int) -> int:
        return min(most, max(1, round(self.captions / self.pairs)))
