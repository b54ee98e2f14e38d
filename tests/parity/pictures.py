"""The pictures that the language model's recorded outputs were made from."""

import numpy as np


def drawn(number):
    """A red disc on a lawn; or, for 1, a blue square there."""
    y, x = np.indices((512, 512))
    picture = np.where((y < 300)[..., None], (200, 225, 250), (60, 150, 70)).astype(np.uint8)
    if number:
        picture[200:380, 260:440] = 20, 40, 200
    else:
        picture[np.hypot(y - 280, x - 180) < 90] = 220, 30, 30
    return picture
