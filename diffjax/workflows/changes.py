"""Whether and where two images differ, without a run."""

from typing import Any

from diffjax.detection.untrained import USUAL_THRESHOLD, UntrainedDetector
from diffjax.images import Levels
from diffjax.pipeline import Pipeline
from diffjax.records import Changes


def changes(
    before: Any,
    after: Any,
    *,
    align: bool = True,
    tile: int = 0,
    ignore: Any = (),
    bands: str = "",
    value_range: str = "",
    weights: str = "",
    threshold: float = USUAL_THRESHOLD,
) -> Changes:
    """The changed regions of two paths, PIL images, arrays or files' bytes.

    What scores under `threshold` gets no region. `ignore` is a box, a mask, or a list of them.
    """
    detector = UntrainedDetector(Levels(bands, value_range), weights, threshold)
    (found,) = Pipeline(detector, align, tile, ignore)([(before, after)])
    return found.with_images(before, after, detector.levels)
