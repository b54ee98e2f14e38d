"""How the rest of the library refers to an image, and to a place in it."""

from pathlib import Path
from typing import Protocol, runtime_checkable

from PIL import Image

Box = tuple[float, float, float, float]
"""x, y, width and height, in pixels of the image at its true size."""


@runtime_checkable
class ImageSource(Protocol):
    """A hashable image that is not a file of its own: drawn on demand, or held in an archive."""

    @property
    def key(self) -> str:
        """A text that changes whenever the pixels would; the feature cache relies on it."""

    def load(self) -> Image.Image:
        """The picture, in RGB."""

    def __hash__(self) -> int: ...


ImageRef = Path | ImageSource
