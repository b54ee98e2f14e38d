"""Loading, hashing and checking images, in whatever form they are given."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageOps

from diffjax.images.files import head_of, is_file, opened
from diffjax.images.geotiff import Tags
from diffjax.images.levels import DEFAULT_LEVELS, Levels
from diffjax.images.memory import array_raster, is_deep, pillow_values
from diffjax.images.pillow_file import PillowFile
from diffjax.images.problems import ImageError, explained
from diffjax.images.raster import Raster, upright_rgb
from diffjax.images.tiff import SIGNATURES, Tiff, opened_tiff
from diffjax.images.types import ImageRef, ImageSource

ImageLike = ImageRef | str | bytes | BinaryIO | Image.Image | np.ndarray

_APPLIED = "diffjax_levels"  # in a picture's `info`, so that loading it again changes nothing


@contextmanager
def open_image(image: Any) -> Iterator[Tiff | PillowFile]:
    """A file's reader, chosen by its content. No pixel is decoded until it is asked for."""
    with opened(image) as file:
        if head_of(file).startswith(SIGNATURES):
            with opened_tiff(file) as tiff:
                yield Tiff(file, tiff)
        else:
            yield PillowFile(file)


def load_image(image: ImageLike, levels: Levels = DEFAULT_LEVELS) -> Image.Image:
    """The picture in RGB, with its EXIF rotation applied and any transparency over white."""
    if isinstance(image, Image.Image):
        with explained("the PIL image"):
            picture = _from_pillow(image, levels)
    elif isinstance(image, ImageSource):
        return image.load()
    elif is_file(image):
        with open_image(image) as file:
            picture = file.picture(levels)
    else:
        with explained("the image array"):
            picture = array_raster(np.asarray(image), levels).picture(levels)
    return with_levels_noted(picture, levels)


def read_tags(image: ImageLike) -> Tags:
    """From the header alone. Only a TIFF file has some."""
    if not is_file(image):
        return Tags()
    with open_image(image) as file:
        return file.tags


def has_plain_bytes(image: ImageLike) -> bool:
    """Whether its values surely run from 0 to 255, as far as its header tells."""
    if not is_file(image):
        return (
            not is_deep(image)
            if isinstance(image, Image.Image)
            else getattr(image, "dtype", np.uint8) != np.uint16
        )
    with open_image(image) as file:
        return file.has_plain_bytes


def later_frames(image: ImageLike, levels: Levels) -> list[bytes]:
    """A digest of each frame or page that `load_image` leaves out."""
    if not is_file(image):
        return []
    with open_image(image) as file:
        return [hashlib.sha256(content).digest() for content in file.later_frames(levels)]


def valid_pixels(image: ImageLike, levels: Levels = DEFAULT_LEVELS) -> np.ndarray:
    """[height, width]: which pixels of `load_image`'s picture hold data. Only a TIFF lacks some."""
    if not is_file(image):
        return np.ones(load_image(image, levels).size[::-1], bool)
    with open_image(image) as file:
        return file.valid_pixels(levels)


def image_key(ref: ImageRef) -> str:
    """A digest of the content, which survives renaming and changes with every edit."""
    if not isinstance(ref, str | os.PathLike):
        return hashlib.sha256(ref.key.encode()).hexdigest()
    with opened(ref) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def image_size(ref: ImageRef) -> tuple[int, int]:
    """The width and height that `load_image` gives, under any levels."""
    if not isinstance(ref, str | os.PathLike):
        return ref.load().size
    with open_image(ref) as file:
        return file.size


def check_images(refs: Iterable[ImageRef], levels: Levels = DEFAULT_LEVELS) -> dict[ImageRef, str]:
    """What is wrong with each file that cannot be used: `MISSING`, or another sentence."""
    problems: dict[ImageRef, str] = {}
    for ref in dict.fromkeys(refs):
        if isinstance(ref, Path):
            try:
                with open_image(ref) as file:
                    file.require_readable(levels)
            except ImageError as error:
                problems[ref] = error.problem
    return problems


def _from_pillow(image: Image.Image, levels: Levels) -> Image.Image:
    if not image.width or not image.height:
        raise ValueError("it has no pixels")
    if is_deep(image):
        return array_raster(pillow_values(image), levels).picture(levels)
    if levels == DEFAULT_LEVELS or image.info.get(_APPLIED) == repr(levels):
        return upright_rgb(ImageOps.exif_transpose(image))  # which is a copy
    return Raster.plain(pillow_values(image)).picture(levels)


def with_levels_noted(picture: Image.Image, levels: Levels) -> Image.Image:
    """So that `load_image` does not apply them a second time."""
    if levels != DEFAULT_LEVELS:
        picture.info[_APPLIED] = repr(levels)
    return picture
