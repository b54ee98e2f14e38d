"""The quick recipe for data that nobody has tuned one for, from the pairs themselves."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from diffjax.datasets.recipes import size
from diffjax.options import Values
from diffjax.records import Dataset, ImageRef


@dataclass(frozen=True)
class Eyes:
    """How the run will see the images."""

    most_pixels: int  # that model and backbone can afford
    size_of: Callable[[ImageRef], tuple[int, int]]  # width and height


def _fitted_size(data: Dataset, eyes: Eyes) -> Values:
    """Keeps the images' shape. Few images can afford more pixels, which small changes need."""
    pairs = data.splits["train"]
    sizes = [eyes.size_of(pair.before) for pair in pairs[:: max(1, len(pairs) // 50)]]
    width, height = (statistics.median(sides) for sides in zip(*sizes, strict=True))
    affordable = 480 * 360 if len(pairs) <= 2000 else 320 * 240 if len(pairs) <= 10_000 else 224**2
    zoom = min(2.0, math.sqrt(min(affordable, eyes.most_pixels) / (width * height)))
    return size(*(min(2048, max(32, 8 * round(side * zoom / 8))) for side in (height, width)))


def fitted_recipe(data: Dataset, model: str, eyes: Eyes) -> Values:
    pairs = data.splits["train"]
    captions = sum(len(pair.captions) for pair in pairs)
    steps = min(30_000, max(300, 100 * round(0.7 * math.sqrt(len(pairs)))))
    return {
        **_fitted_size(data, eyes),
        "steps": steps,
        "eval_every": steps // (3 if steps < 1000 else 8),
        "batch_size": 8 if len(pairs) <= 2000 else 16 if len(pairs) <= 20_000 else 32,
        "captions_per_pair": min(3, max(1, round(captions / len(pairs)))),
        "min_word_count": 1 if captions < 2000 else 2,
    }
