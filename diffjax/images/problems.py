"""Whatever goes wrong with an image, as one sentence that names it."""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, UnidentifiedImageError

from diffjax.errors import DataError

MAX_PIXELS = 150_000_000
MISSING = "no such file"

_TOO_LARGE = f"has more than the limit of {MAX_PIXELS:,} pixels; scale it down"


class Unusable(Exception):
    """Raised where the image's name is not known; `explained` adds it."""


class ImageError(DataError):
    def __init__(self, name: object, problem: str) -> None:
        super().__init__(name, problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.problem}"


def require_size(width: int, height: int, bands: int = 1) -> None:
    if not width or not height:
        raise ValueError("it has no pixels")
    if width * height > MAX_PIXELS:
        raise Unusable(_TOO_LARGE)
    if width * height * bands > 4 * MAX_PIXELS:
        raise Unusable(
            f"has more than the limit of {4 * MAX_PIXELS:,} values in its {bands} bands; "
            "cut it into tiles"
        )


@contextmanager
def explained(name: object) -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except Unusable as error:
        raise ImageError(name, str(error)) from None
    except Image.DecompressionBombError:
        raise ImageError(name, _TOO_LARGE) from None
    except UnidentifiedImageError:
        problem = "is not an image that can be read; save it as PNG, JPEG, GIF, TIFF or WebP"
        raise ImageError(name, problem) from None
    except MemoryError:
        problem = "does not fit in the memory that is free; close other programs, or scale it down"
        raise ImageError(name, problem) from None
    except PermissionError:
        raise ImageError(name, "may not be read; check its permissions") from None
    except ModuleNotFoundError as error:
        package = "pillow-heif" if error.name == "pillow_heif" else error.name
        raise ImageError(name, f"needs another package: pip install {package}") from None
    except Exception as error:  # decoders raise almost anything on damaged bytes
        raise ImageError(name, f"cannot be read ({error}); replace it") from error
