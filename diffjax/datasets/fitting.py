"""The quick recipe for data that nobody has tuned one for, from the pairs themselves."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from diffjax.datasets.recipes import size
from diffjax.options import Values
from diffjax.records import Dataset, ImageRef

FOR_PHOTOGRAPHS = {"model": "dense", "backbone": "dinov2_resnet"}
_PAIRS_LOOKED_AT = 24
_VISIBLE_DIFFERENCE = 10  # of 255, in a thumbnail: more than noise and compression leave
_UNSTEADY_SHARE = 0.35
_DENSE_EPOCHS = 10


@dataclass(frozen=True)
class Eyes:
    """How the run will see the images."""

    backbone: str
    most_pixels: int  # that model and backbone can afford
    size_of: Callable[[ImageRef], tuple[int, int]]  # width and height


def is_steady(data: Dataset, look: Callable[[ImageRef], Image.Image]) -> bool:
    """Whether most of a scene keeps its pixels, as in drawings or under a fixed camera and lamp."""

    def thumbnail(image: ImageRef) -> np.ndarray:
        return np.asarray(look(image).resize((64, 64), Image.Resampling.BOX), int)

    pairs = data.splits["train"]
    differences = (
        np.abs(thumbnail(pair.after) - thumbnail(pair.before)).max(-1)
        for pair in pairs[:: -(-len(pairs) // _PAIRS_LOOKED_AT)]
    )
    return statistics.mean((x > _VISIBLE_DIFFERENCE).mean() for x in differences) < _UNSTEADY_SHARE


def _fitted_size(data: Dataset, eyes: Eyes, most_pixels: int, most_zoom: float = 2) -> Values:
    """Keeps the images' shape."""
    pairs = data.splits["train"]
    sizes = [eyes.size_of(pair.before) for pair in pairs[:: max(1, len(pairs) // 50)]]
    width, height = (statistics.median(sides) for sides in zip(*sizes, strict=True))
    zoom = min(most_zoom, math.sqrt(most_pixels / (width * height)))
    return size(*(min(2048, max(32, 8 * round(side * zoom / 8))) for side in (height, width)))


def fitted_recipe(data: Dataset, model: str, eyes: Eyes) -> Values:
    pairs = len(data.splits["train"])
    captions = sum(len(pair.captions) for pair in data.splits["train"])
    # Few images can afford more pixels, which small changes need.
    affordable = 480 * 360 if pairs <= 2000 else 320 * 240 if pairs <= 10_000 else 224**2
    batch_size = 8 if pairs <= 2000 else 16 if pairs <= 20_000 else 32
    steps = min(30_000, max(300, 100 * round(0.7 * math.sqrt(pairs))))
    recipe = {
        **_fitted_size(data, eyes, min(affordable, eyes.most_pixels)),
        "steps": steps,
        "eval_every": steps // (3 if steps < 1000 else 8),
        "batch_size": batch_size,
        "captions_per_pair": min(3, max(1, round(captions / pairs))),
        "min_word_count": 1 if captions < 2000 else 2,
    }
    if eyes.backbone in ("dinov2_small", FOR_PHOTOGRAPHS["backbone"]):
        # DINOv2's early layers show small changes best, and are cheap enough to allow more pixels.
        recipe["backbone_layers"] = 4
    if model == FOR_PHOTOGRAPHS["model"]:
        pixels = 308**2 if "backbone_layers" in recipe else min(308**2, eyes.most_pixels)
        batch_size = 8 if pairs <= 5000 else batch_size
        wanted = 150 * round(_DENSE_EPOCHS * pairs / batch_size / 150)
        steps = min(30_000, max(450, wanted))
        recipe |= {
            **_fitted_size(data, eyes, pixels if pairs <= 10_000 else min(pixels, affordable), 3),
            "steps": steps,
            # A few false alarms sway CIDEr more than better wording does, so it would pick an
            # early, timid model. Only tiny data is seen so often that stopping early can pay.
            "eval_every": steps // 3 if steps > wanted else steps,
            "checkpoint_every": min(1000, steps // 3),
            "batch_size": batch_size,
            "captions_per_pair": min(5, max(1, round(captions / pairs))),
            "visits_per_epoch": 1,
            "group_by_length": False,  # which would sort unchanged pairs into batches of their own
        }
    return recipe
