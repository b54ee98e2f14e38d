"""A descriptor: a few bytes that are close for pairs that look alike, with or without a model."""

import numpy as np
from PIL import Image

from diffjax.images.pair import ImagePair
from diffjax.records import Box

_SIDE = 512


def descriptor_of(pair: ImagePair, box: Box | None) -> bytes:
    """The scene in 3 x 3 pixels, the `box` before and after likewise, and where that box is."""
    shown = pair.crop(longest_side=_SIDE)
    before, after = shown.before, shown.after
    x, y, width, height = box or (0, 0, *pair.size)
    shares = np.clip(np.array([x, y, x + width, y + height]) / (pair.size * 2), 0, 1)

    def small(picture: Image.Image, corners: np.ndarray) -> bytes:
        left, top, right, bottom = corners * (picture.size * 2)
        return picture.resize((3, 3), Image.Resampling.BOX, (left, top, right, bottom)).tobytes()

    # Repeated, so that the place counts about as much as one of the pictures.
    place = np.repeat(255 * shares, 6).astype(np.uint8).tobytes()
    return (
        small(after, np.array([0, 0, 1, 1])) + small(before, shares) + small(after, shares) + place
    )
