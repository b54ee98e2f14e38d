"""The pointing game: does a model's attention peak on the object that changed?"""

from collections.abc import Sequence

import numpy as np

from diffjax.images import image_size
from diffjax.metrics.statistics import Counts
from diffjax.records import Box, ImageRef, Pair


def pointing_counts(pairs: Sequence[Pair], attention: Sequence[np.ndarray]) -> Counts:
    """Hits and boxes for each pair, from one [2, height, width] map a pair."""
    counts = np.zeros((len(pairs), 2))
    for row, pair, maps in zip(counts, pairs, attention, strict=True):
        boxes = (pair.change.box_before, pair.change.box_after) if pair.change else (None, None)
        for image, box, grid in zip((pair.before, pair.after), boxes, maps, strict=True):
            if box is not None:
                row += (_peaks_inside(np.asarray(grid), box, image), 1)
    return {"pointing": counts} if counts.any() else {}


def _peaks_inside(grid: np.ndarray, box: Box, image: ImageRef) -> bool:
    """A map that is enlarged bilinearly has its maximum at the centre of its highest cell."""
    width, height = image_size(image)
    row, column = divmod(int(grid.argmax()), grid.shape[1])
    x, y = (column + 0.5) * width / grid.shape[1], (row + 0.5) * height / grid.shape[0]
    return box[0] <= x <= box[0] + box[2] and box[1] <= y <= box[1] + box[3]
