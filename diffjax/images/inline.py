"""Pictures that stand inside a page."""

import base64
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from diffjax.errors import DiffjaxError
from diffjax.images.levels import Levels

if TYPE_CHECKING:
    from diffjax.images.view import View

_NOTEBOOK_SIDE, _NOTEBOOK_CLOSE_UPS = 480, 4


class Illustration:
    """Files are read when they are shown. Other images may be gone by then, and are read now."""

    def __init__(self, images: tuple[Any, Any], answer: Mapping[str, Any], levels: Any = None):
        self._answer, self._levels = answer, levels or Levels()
        are_files = all(isinstance(image, str | os.PathLike) for image in images)
        self._paths = [Path(image).absolute() for image in images] if are_files else None
        self._kept = None if are_files else self._view(*images)

    def read(self) -> "View | str":
        """Or else why the images cannot be read."""
        return self._kept or self._view(*self._paths or ())

    def _view(self, before: Any, after: Any) -> "View | str":
        from diffjax.images.reading import read_pair
        from diffjax.images.view import view_of

        try:
            pair = read_pair(before, after, self._levels)
            return view_of(pair, self._answer, _NOTEBOOK_SIDE, _NOTEBOOK_CLOSE_UPS, jpeg_url)
        except DiffjaxError as error:
            return str(error)


def jpeg_url(image: Image.Image) -> str:
    return data_url(image.convert("RGB"), "jpeg", quality=88, subsampling=0)


def data_url(image: Image.Image, format: str, **options: Any) -> str:
    image.save(content := io.BytesIO(), format, icc_profile=None, **options)
    return f"data:image/{format};base64,{base64.b64encode(content.getvalue()).decode()}"
