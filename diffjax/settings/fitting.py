"""The quick recipe for data that nobody has tuned one for, from the pairs themselves."""

import statistics
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from diffjax.datasets.sizes import DataSize, usual_steps
from diffjax.metrics.changes import is_unchanged
from diffjax.options import Values
from diffjax.records import Dataset, ImageRef
from diffjax.settings.combined import Settings

_PAIRS_LOOKED_AT = 24
_VISIBLE_DIFFERENCE = 10  # of 255, in a thumbnail: more than noise and compression leave
_UNSTEADY_SHARE = 0.35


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


def fitted_recipe(data: Dataset, settings: Settings) -> Values:
    train, spec = data.splits["train"], settings.features
    pairs, captions = len(train), sum(len(pair.captions) for pair in train)
    sizes = [spec.size_of(pair.before) for pair in train[:: max(1, pairs // 50)]]
    width, height = (statistics.median(sides) for sides in zip(*sizes, strict=True))
    changed = sum(not is_unchanged(pair, data.grammar) for pair in train)
    size = DataSize(pairs, changed, captions, width, height, spec.backbone.most_pixels)
    pixels = min(size.affordable_pixels, size.backbone_pixels, settings.model_config.most_pixels)
    steps = usual_steps(pairs)
    recipe = size.image_size(pixels) | {
        "steps": steps,
        "eval_every": steps // (3 if steps < 1000 else 8),
        "batch_size": 8 if pairs <= 2000 else 16 if pairs <= 20_000 else 32,
        "captions_per_pair": size.captions_per_pair(3),
        "min_word_count": 1 if captions < 2000 else 2,
    }
    if settings.backbone in ("dinov2_small", "dinov2_resnet"):
        # DINOv2's early layers show small changes best, and are cheap enough to allow more pixels.
        recipe |= {"backbone_layers": 4, "round_products": not settings.fine_tune}
        size = replace(size, backbone_pixels=308**2, is_unsteady=not is_steady(data, spec.picture))
    return recipe | settings.model_config.fitted(size)
