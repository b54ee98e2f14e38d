"""Small pictures that stand inside a page."""

import base64
import contextlib
import io
import os
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from diffjax.errors import DiffjaxError
from diffjax.images.levels import Levels
from diffjax.images.loading import load_image


class Small(NamedTuple):
    url: str
    true_size: tuple[int, int]


class Thumbnail:
    """A file is read when it is shown. Any other image may be gone by then, so it is read now."""

    SIDE = 320

    def __init__(self, image: Any, levels: Levels | None = None):
        self._levels = levels or Levels()
        self.path = Path(image).absolute() if isinstance(image, str | os.PathLike) else None
        self._kept = None if self.path else self._small(image)

    def read(self) -> Small | None:
        """None if the image cannot be read."""
        return self._small(self.path) if self.path else self._kept

    def _small(self, image: Any) -> Small | None:
        with contextlib.suppress(DiffjaxError):
            picture = load_image(image, self._levels)
            return Small(jpeg_url(picture, self.SIDE), picture.size)
        return None


def jpeg_url(image: Image.Image, side: int) -> str:
    small = image.convert("RGB")
    small.thumbnail((side, side), Image.Resampling.LANCZOS)
    return data_url(small, "jpeg", quality=86, subsampling=0)


def data_url(image: Image.Image, format: str, **options: Any) -> str:
    image.save(content := io.BytesIO(), format, **options)
    return f"data:image/{format};base64,{base64.b64encode(content.getvalue()).decode()}"
