"""Any picture that a user has, as 8-bit RGB the right way up."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from diffjax.errors import DataError
from diffjax.records import ImageRef, ImageSource

MAX_PIXELS = 150_000_000
MISSING = "no such file"

# Pillow knows more, but some of those (EPS) start other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP", "PPM", "JPEG2000", "AVIF")
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
_TOO_LARGE = f"has more than the limit of {MAX_PIXELS:,} pixels; scale it down"


class _ImageError(DataError):
    def __init__(self, name: object, problem: str) -> None:
        super().__init__(name, problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.problem}"


def load_image(image: ImageRef | str | Image.Image | np.ndarray) -> Image.Image:
    """The picture in RGB, with its EXIF rotation applied and any transparency over white."""
    if isinstance(image, str | os.PathLike):
        with _opened(Path(image)) as opened:
            return _to_rgb(opened)
    if isinstance(image, Image.Image):
        with _explained("the PIL image"):
            return _to_rgb(image)
    if isinstance(image, ImageSource):
        return image.load()
    with _explained("the image array"):
        return _to_rgb(_from_array(np.asarray(image)))


def image_key(ref: ImageRef) -> str:
    """A digest of the content, which survives renaming and changes with every edit."""
    if not isinstance(ref, Path):
        return hashlib.sha256(ref.key.encode()).hexdigest()
    with _explained(ref):
        _require_file(ref)
        digest = hashlib.sha256()
        with ref.open("rb") as file:
            while block := file.read(1 << 16):
                digest.update(block)
        return digest.hexdigest()


def image_size(ref: ImageRef) -> tuple[int, int]:
    """The width and height that `load_image` gives."""
    if not isinstance(ref, Path):
        return ref.load().size
    with _opened(ref) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        if not turned:
            return image.size
        return _to_rgb(image).size  # some decoders report the turned size already, others do not


def check_images(refs: Iterable[ImageRef]) -> dict[ImageRef, str]:
    """What is wrong with each file that cannot be used: `MISSING`, or another sentence."""
    problems: dict[ImageRef, str] = {}
    for ref in dict.fromkeys(refs):
        if isinstance(ref, Path):
            try:
                if not _is_whole(ref):
                    load_image(ref)
            except _ImageError as error:
                problems[ref] = error.problem
    return problems


def _is_whole(path: Path) -> bool:
    """Whether a PNG or JPEG is seen to be complete without decoding it, which is far slower."""
    with _opened(path) as image:
        if image.format == "PNG":
            try:
                image.verify()
            except (OSError, SyntaxError):
                return False
            return True
        if image.format == "JPEG":
            with path.open("rb") as file:
                file.seek(-2, os.SEEK_END)
                return file.read() == b"\xff\xd9"
    return False


@contextmanager
def _explained(name: object) -> Iterator[None]:
    try:
        yield
    except _ImageError:
        raise
    except Image.DecompressionBombError:
        raise _ImageError(name, _TOO_LARGE) from None
    except UnidentifiedImageError:
        problem = "is not an image that can be read; save it as PNG, JPEG, GIF, TIFF or WebP"
        raise _ImageError(name, problem) from None
    except PermissionError:
        raise _ImageError(name, "may not be read; check its permissions") from None
    except Exception as error:  # decoders raise almost anything on damaged bytes
        raise _ImageError(name, f"cannot be read ({error}); replace it") from error


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise _ImageError(path, "is not a file; name an image" if path.exists() else MISSING)


@cache
def _available_formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with _explained(path):
        _require_file(path)
        with path.open("rb") as file, Image.open(file, formats=_available_formats()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise _ImageError(path, _TOO_LARGE)
            yield image


def _to_rgb(image: Image.Image) -> Image.Image:
    if not image.width or not image.height:
        raise ValueError("it has no pixels")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not shaped or not array.size or array.dtype.kind not in "buif":
        raise _ImageError(
            "the image array",
            f"has shape {array.shape} and type {array.dtype}; give a path, a PIL image, or "
            "numbers of shape [height, width] or [height, width, 1, 3 or 4]",
        )
    return Image.fromarray(_to_bytes(array))


def _to_bytes(array: np.ndarray) -> np.ndarray:
    """Scale by the range of the type, never of the picture, which would invent differences."""
    if array.dtype == np.uint8:
        return array
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        ranges = [65535]
    elif array.dtype.kind in "bf":
        ranges = [1, 255, 65535]
    else:
        ranges = [255, 65535]
    for top in ranges:
        # Resampling overshoots a little; a normalised array is negative by far more.
        if -0.02 * max(high, 1) <= low and high <= 1.02 * top:
            return np.rint(array.astype(np.float32) * (255 / top)).clip(0, 255).astype(np.uint8)
    raise ValueError(f"its values run from {low:g} to {high:g}, not within 0-1, 0-255 or 0-65535")
