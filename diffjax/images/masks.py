"""Masks that mark what changed."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from diffjax.images.formats import opened


def read_mask(path: Path) -> np.ndarray:
    """[height, width]: true where the mask is neither 0 nor transparent."""
    with opened(path) as file, Image.open(file) as image:
        noise = 127 if image.format == "JPEG" else 0
        values = np.atleast_3d(np.asarray(ImageOps.exif_transpose(image)))
        if image.mode in ("LA", "RGBA"):
            values = values[..., :-1] * (values[..., -1:] > 0)
        return values.max(-1) > noise
