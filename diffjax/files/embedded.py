"""Images that a table holds in its cells, and the other values that JSON has no form for."""

import hashlib
import io
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from diffjax.atomic import write_bytes
from diffjax.errors import DataError
from diffjax.images.types import ImageSource

_ENDINGS = {b"\x89P": ".png", b"\xff\xd8": ".jpg", b"II": ".tif", b"MM": ".tif", b"\x93N": ".npy"}
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


class Embedded(str):
    """An image's name, which carries the image: a file's bytes, a PIL image or an array."""

    image: Any
    digest: str

    def unpacked(self, folder: Path) -> Path:
        """A file named by its content, so that it is read like any other, and written once."""
        content = self.image if isinstance(self.image, bytes) else _encoded(self.image)
        path = folder.absolute() / (self.digest[:32] + _ENDINGS.get(content[:2], ".image"))
        try:
            if not path.is_file() or path.read_bytes() != content:
                write_bytes(path, content)
        except OSError as error:
            raise DataError(
                f"Cannot unpack the table's images into {folder}: {error.strerror}. Make room "
                "there, or choose another place with DIFFJAX_CACHE_DIR."
            ) from None
        return path


class PlainCells:
    """Makes the values of one table plain. No two images of a column get the same name."""

    def __init__(self) -> None:
        self._digests: dict[tuple[Any, ...], str] = {}

    def __call__(self, value: Any, where: tuple[Any, ...] = ()) -> Any:
        if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim < 2):
            value = value.tolist()
        if value is None or isinstance(value, str | int | float):
            return None if isinstance(value, float) and math.isnan(value) else value
        if isinstance(value, Mapping):
            if value and value.keys() <= {"bytes", "path"}:  # as Hugging Face stores an image
                content, name = value.get("bytes"), self(value.get("path"))
                return self._embedded(content, name, where) if type(content) is bytes else name
            return {str(key): self(item, (*where, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item, (*where, index)) for index, item in enumerate(value)]
        if isinstance(value, bytes):
            with suppress(UnicodeDecodeError):  # some programs store all their text as bytes
                if b"\0" not in value:
                    return value.decode()
        if isinstance(value, bytes | Image.Image | np.ndarray | ImageSource):
            return self._embedded(value, None, where)
        if isinstance(value, Decimal):
            return f"{value.normalize():f}"
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)

    def _embedded(self, image: Any, name: Any, where: tuple[Any, ...]) -> Embedded:
        digest = _digest(image)
        name = str(name or digest[:12])
        if self._digests.setdefault((*where, name), digest) != digest:
            name = f"{name}#{digest[:12]}"
        cell = Embedded(name)
        cell.image, cell.digest = image, digest
        return cell


def names_only(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key: names_only(item) for key, item in cell.items()}
    if isinstance(cell, list):
        return list(map(names_only, cell))
    return str(cell) if isinstance(cell, Embedded) else cell


def _digest(image: Any) -> str:
    if isinstance(image, Image.Image):
        about = image.mode, image.size, image.getpalette(), image.info.get("transparency")
        content = repr((about, dict(image.getexif()))).encode() + image.tobytes()
    elif isinstance(image, np.ndarray):
        content = repr((image.dtype, image.shape)).encode() + image.tobytes()
    else:
        content = image if isinstance(image, bytes) else image.key.encode()
    return hashlib.sha256(content).hexdigest()


def _encoded(image: Any) -> bytes:
    """With every value as it is, since --bands and --value_range apply when the file is read."""
    file = io.BytesIO()
    if isinstance(image, np.ndarray):
        import tifffile

        bands = np.atleast_3d(image)
        if image.ndim > 3 or image.dtype.kind not in "buif" or not 0 < bands.shape[2] <= 16:
            raise ValueError(
                f"an image has shape {image.shape} and type {image.dtype}; give numbers of shape "
                "[height, width] or [height, width, bands]"
            )
        if image.dtype != np.uint8 or bands.shape[2] not in (1, 3, 4):
            kind = "rgb" if bands.shape[2] == 3 else "minisblack"
            layout = "contig" if bands.shape[2] > 1 else None
            values = bands if layout else bands[..., 0]
            tifffile.imwrite(file, values, photometric=kind, planarconfig=layout)
            return file.getvalue()
        image = Image.fromarray(bands if bands.shape[2] > 1 else bands[..., 0])
    image = ImageOps.exif_transpose(image) if isinstance(image, Image.Image) else image.load()
    image.save(file, "PNG" if image.mode in _PNG_MODES else "TIFF", compress_level=1)
    return file.getvalue()
