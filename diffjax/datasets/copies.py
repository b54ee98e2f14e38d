"""Which pairs are copies of each other: renamed, saved again, or with their images swapped."""

from collections.abc import Hashable, Sequence

import numpy as np
from PIL import Image

from diffjax.errors import DataError
from diffjax.images.loading import image_key, load_image
from diffjax.records import ImageRef, Pair
from diffjax.threads import cores, in_order

_BLOCK = 8  # JPEG keeps the mean brightness of squares with this side
_TOLERANCE = 16  # of 255: more than JPEG alters those means, down to a quality of about 50
_MOST_COPIES = 8  # More pairs that look alike are takes of a still scene, which every split needs.
_MOST_THREADS = 8  # each holds two whole photographs


def originals_of(pairs: Sequence[Pair]) -> list[int]:
    """For each pair, the index of the first that shows the same two pictures."""
    from scipy.spatial import KDTree

    first_of: dict[Hashable, int] = {}
    contents = (frozenset(map(_content, (pair.before, pair.after))) for pair in pairs)
    originals = np.array([first_of.setdefault(both, i) for i, both in enumerate(contents)])
    seen = in_order(lambda i: _looks(pairs[i]), first_of.values(), min(_MOST_THREADS, cores()))
    looks = {i: rows for i, rows in zip(first_of.values(), seen, strict=True) if rows is not None}
    if looks:
        indices, tree = np.array(list(looks)), KDTree([rows[0] for rows in looks.values()])
        for rows in looks.values():
            straight, swapped = tree.query_ball_point(rows, _TOLERANCE, p=np.inf)
            if 1 < len(alike := np.unique(indices[[*straight, *swapped]])) <= _MOST_COPIES:
                originals[np.isin(originals, originals[alike])] = originals[alike].min()
    return originals.tolist()


def _looks(pair: Pair) -> np.ndarray | None:
    """A row for the pair and one for its reverse. None where no picture shows."""
    try:
        pictures = [load_image(image) for image in (pair.before, pair.after)]
    except DataError:
        return None
    # Two cells a side at least, so that tiny pictures still differ.
    size = np.maximum(np.min([picture.size for picture in pictures], axis=0) // _BLOCK, 2)
    before, after = (_reduced(picture.convert("F"), *size) for picture in pictures)
    if not (white := max(before.max(), after.max())):
        return None
    first, second = (_reduced(picture, 4, 4).ravel() for picture in pictures)
    # Peaks, unlike means, tell apart the small changes of one scene.
    brighter, darker = _peaks(after - before), _peaks(before - after)
    rows = np.r_[first, second, brighter, darker], np.r_[second, first, darker, brighter]
    return np.array(rows) * (255 / white)  # A 12-bit camera's pictures are all nearly black.


def _reduced(picture: Image.Image, width: int, height: int) -> np.ndarray:
    return np.asarray(picture.resize((width, height), Image.Resampling.BOX), np.float32)


def _peaks(values: np.ndarray) -> np.ndarray:
    """The greatest value in each cell of a 16 by 16 grid."""
    for axis, length in enumerate(values.shape):
        values = np.maximum.reduceat(values, np.arange(16) * length // 16, axis)
    return values.ravel()


def _content(image: ImageRef) -> Hashable:
    try:
        return image_key(image)
    except DataError:  # The check of the images reports it.
        return image
