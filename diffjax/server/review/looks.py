"""A few bytes that are close for pairs that look alike, with or without a model."""

import numpy as np
from PIL import Image

from diffjax.features.canvas import Canvas
from diffjax.records import Box
from diffjax.server.pictures import overview

_SIDE = 512


def looks_of(canvas: Canvas, box: Box | None) -> bytes:
    """The scene in 3 x 3 pixels, the `box` before and after likewise, and where that box is."""
    _, before, after, _ = overview(canvas, _SIDE)
    x, y, width, height = box or (0, 0, *canvas.size)
    shares = np.clip(np.array([x, y, x + width, y + height]) / (canvas.size * 2), 0, 1)

    def small(picture: Image.Image, corners: np.ndarray) -> bytes:
        left, top, right, bottom = corners * (picture.size * 2)
        return picture.resize((3, 3), Image.Resampling.BOX, (left, top, right, bottom)).tobytes()

    # Repeated, so that the place counts about as much as one of the pictures.
    place = np.repeat(255 * shares, 6).astype(np.uint8).tobytes()
    return (
        small(after, np.array([0, 0, 1, 1])) + small(before, shares) + small(after, shares) + place
    )
