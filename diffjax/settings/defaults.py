"""What a run gets unasked: its model and backbone, and then the sizes that suit its pairs.

Only the quick preset looks at the pairs, and only at those that nobody has tuned a recipe for.
A model adjusts the sizes in its config's `fitted`.
"""

import statistics

import numpy as np
from PIL import Image

from diffjax.datasets.config import DataConfig
from diffjax.datasets.sizes import DataSize, usual_steps
from diffjax.images import Levels
from diffjax.images.reading import read_pair
from diffjax.images.registration import match
from diffjax.metrics.changes import is_unchanged
from diffjax.options import Values, options_of
from diffjax.records import Dataset, Pair
from diffjax.settings.combined import Settings
from diffjax.settings.parts import PARTS, bare

_PAIRS_LOOKED_AT = 24
_VISIBLE_DIFFERENCE = 10  # of 255, in a thumbnail: more than noise and compression leave
_UNSTEADY_SHARE = 0.35


def usual_parts(data: type[DataConfig], preset: str) -> Values:
    """The `model` and the `backbone` of a run that names none, unless its pairs are looked at."""
    if preset == "paper":
        return {"model": data.paper_model, "backbone": "resnet101"}
    return {"model": "focus", "backbone": "resnet18"}


def has_unsteady_pairs(data: Dataset, flags: Values) -> bool:
    """Whether light or season alter much of a scene, unlike in drawings or under a fixed lamp."""
    backbone = bare("backbone", flags["backbone"], flags)
    if not backbone.reads_pictures:
        return False
    levels = Levels(flags.get("bands", ""), flags.get("value_range", ""))

    def difference(pair: Pair) -> np.ndarray:
        """A camera that moved says nothing about the light."""
        images = match(read_pair(pair.before, pair.after, levels, backbone.picture), aligns)
        before, after = (
            np.asarray(x.resize((64, 64), Image.Resampling.BOX), int)
            for x in (images.before, images.after)
        )
        return np.abs(after - before).max(-1)

    pairs, aligns = data.splits["train"], flags.get("align", True)
    differences = map(difference, pairs[:: -(-len(pairs) // _PAIRS_LOOKED_AT)])
    return statistics.mean((x > _VISIBLE_DIFFERENCE).mean() for x in differences) >= _UNSTEADY_SHARE


def suited_parts(is_unsteady: bool, flags: Values) -> Values:
    """What replaces `usual_parts`. A flag that is meant for the ResNet keeps it in use."""
    of_resnet = options_of(PARTS["backbone"].find("resnet18"))
    keeps_resnet = any(flags.get(name, "") != "" for name in (*of_resnet, "weights"))
    backbone = "dinov2_resnet" if is_unsteady and not keeps_resnet else "resnet18"
    return {"model": "closeup", "backbone": backbone}


def suited_sizes(data: Dataset, settings: Settings, is_unsteady: bool) -> Values:
    train, spec = data.splits["train"], settings.features
    pairs, captions = len(train), sum(len(pair.captions) for pair in train)
    changed = sum(not is_unchanged(pair, data.grammar) for pair in train)
    sizes = [spec.size_of(pair.before) for pair in train[:: max(1, pairs // 50)]]
    width, height = (statistics.median(sides) for sides in zip(*sizes, strict=True))

    # Few images can afford more pixels, which small changes need.
    affordable = 480 * 360 if pairs <= 2000 else 320 * 240 if pairs <= 10_000 else 224**2
    of_backbone, recipe = spec.backbone.most_pixels, {}
    usual_pixels = min(affordable, of_backbone, settings.model_config.most_pixels)
    if settings.backbone in ("dinov2_small", "dinov2_resnet"):
        # DINOv2's early layers show small changes best, and are cheap enough to allow more pixels.
        of_backbone = 308**2
        recipe = {"backbone_layers": 4, "round_products": not settings.fine_tune}
    for_detector = min(affordable, of_backbone)
    if is_unsteady:  # where enlarging an image further shows nothing new
        for_detector = min(for_detector, max(256**2, round(width * height)))
    size = DataSize(
        pairs, changed, captions, width, height, is_unsteady, affordable, of_backbone, for_detector
    )

    steps = usual_steps(pairs)
    recipe |= size.image_size(usual_pixels) | {
        "steps": steps,
        "eval_every": steps // (3 if steps < 1000 else 8),
        "batch_size": 8 if pairs <= 2000 else 16 if pairs <= 20_000 else 32,
        "captions_per_pair": size.captions_per_pair(3),
        "min_word_count": 1 if captions < 2000 else 2,
    }
    return recipe | settings.model_config.fitted(size)
