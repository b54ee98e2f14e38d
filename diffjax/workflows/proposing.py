"""What a model takes from a pair's pixels, besides the backbone's features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from diffjax.features.pair_batches import ImagePair
from diffjax.settings import Settings


def proposals_for(
    settings: Settings, pairs: Sequence[ImagePair], read: Callable[[Any], np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """`Context.proposals`, by that name; nothing for most models, or without pictures."""
    model, read = settings.model_config, read or settings.features.read
    if not (model.makes_proposals and settings.backbone_config.reads_pictures):
        return {}
    return {"proposals": np.stack([model.proposals(*map(read, pair)) for pair in pairs])}
