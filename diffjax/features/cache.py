"""The feature cache: each distinct image goes through a frozen backbone once.

A folder serves one backbone, weights and preprocessing. `features.f16` holds rows of half
precision values, and `keys.bin` the SHA-256 of each row's image with the row's CRC-32. Both only
grow, under a lock. A row is checked before it is used, and extracted again if it is damaged.
"""

import hashlib
import json
import logging
import re
import shutil
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from diffjax import atomic
from diffjax.errors import RunError
from diffjax.features.spec import FeatureSpec
from diffjax.images import image_key
from diffjax.records import ImageRef

logger = logging.getLogger(__name__)

_FORMAT = 3  # raise it whenever built-in code gives other features for the same image
_KEY_BYTES = 32
_ENTRY = struct.Struct(f"<{_KEY_BYTES}sI")
_ATTEMPTS = 3
_IMAGES_PER_WRITE = 128

Extract = Callable[[Sequence[ImageRef], Sequence[str]], np.ndarray]
"""(images, the keys that their content must have) -> their features."""


class CachedFeatures:
    """The features of some images, mapped from disk."""

    def __init__(self, table: np.ndarray, rows: dict[ImageRef, int]):
        self.table = table
        self._rows = rows

    def rows(self, images: Iterable[ImageRef]) -> np.ndarray:
        return np.array([self._rows[image] for image in images], np.int32)

    def __call__(self, images: Sequence[ImageRef]) -> np.ndarray:
        return self.table[self.rows(images)]


class FeatureCache:
    def __init__(self, root: Path, spec: FeatureSpec, weights_digest: str):
        self._spec = spec
        self._recipe = {"format": _FORMAT, **spec.description(), "weights_sha256": weights_digest}
        digest = hashlib.sha256(json.dumps(self._recipe).encode()).hexdigest()
        name = re.sub(r"\W", "_", self._recipe["backbone"])
        self.folder = root / "features" / f"{name}-{digest[:16]}"
        self._features, self._keys = self.folder / "features.f16", self.folder / "keys.bin"
        self._entries: dict[bytes, tuple[int, int]] = {}  # row and checksum
        self._count = 0

    def features(self, images: Iterable[ImageRef], extract: Extract) -> CachedFeatures:
        """Extracts what is not there yet, and maps the rest."""
        keys = {image: bytes.fromhex(image_key(image)) for image in dict.fromkeys(images)}
        wanted = {key: image for image, key in keys.items()}
        try:
            for _ in range(_ATTEMPTS + 1):
                table, rows = self._sound_rows(wanted)
                if not (missing := {k: image for k, image in wanted.items() if k not in rows}):
                    return CachedFeatures(table, {image: rows[key] for image, key in keys.items()})
                self._fill(missing, extract)
        except OSError as error:
            raise RunError(
                f"Cannot write the feature cache in {self.folder}: {error.strerror or error}. "
                "Free some space or choose another --cache_dir; finished images are kept."
            ) from error
        raise RunError(
            f"The features in {self.folder} are damaged or removed as fast as they are written. "
            "Check that disk, or choose another --cache_dir."
        )

    def _lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "lock")

    def _sound_rows(self, keys: Iterable[bytes]) -> tuple[np.ndarray, dict[bytes, int]]:
        """The table, and the rows of those keys that it holds undamaged."""
        with self._lock():
            self._entries, self._count = {}, 0
            self._catch_up()
            shape = (self._count, *self._spec.shape)
            if not self._count:
                return np.empty(shape, np.float16), {}
            table = np.asarray(np.memmap(self._features, np.float16, "r", shape=shape))
        entries = {key: self._entries[key] for key in keys if key in self._entries}
        rows = {
            key: row for key, (row, crc) in entries.items() if zlib.crc32(table[row].data) == crc
        }
        if damaged := len(entries) - len(rows):
            logger.warning(
                "%d images' features in %s are damaged; redoing them.", damaged, self.folder
            )
        return table, rows

    def _fill(self, images: dict[bytes, ImageRef], extract: Extract) -> None:
        self._require_space(len(images))
        atomic.write_json(self.folder / "recipe.json", self._recipe)
        missing, damaged = list(images), dict(self._entries)
        with tqdm(total=len(missing), desc="features", unit="image", disable=None) as bar:
            for first in range(0, len(missing), _IMAGES_PER_WRITE):
                chunk = missing[first : first + _IMAGES_PER_WRITE]
                with self._lock():
                    self._catch_up()  # another run may have done some of them meanwhile
                    if todo := [k for k in chunk if self._entries.get(k) in (None, damaged.get(k))]:
                        found = extract([images[key] for key in todo], [key.hex() for key in todo])
                        self._append(todo, np.ascontiguousarray(found, np.float16))
                bar.update(len(chunk))

    def _catch_up(self) -> None:
        """Reads the entries that are new since the last call. Of two for a key, the last wins."""
        whole = 0
        if self._keys.exists() and self._features.exists():
            rows = self._features.stat().st_size // self._spec.bytes_per_image
            whole = min(self._keys.stat().st_size // _ENTRY.size, rows)
        if whole < self._count:  # somebody has emptied the cache
            self._entries, self._count = {}, 0
        if whole > self._count:
            with self._keys.open("rb") as file:
                file.seek(self._count * _ENTRY.size)
                for row in range(self._count, whole):
                    key, crc = _ENTRY.unpack(file.read(_ENTRY.size))
                    self._entries[key] = row, crc
        self._count = whole

    def _append(self, keys: list[bytes], features: np.ndarray) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._catch_up()
        with self._keys.open("ab") as key_file, self._features.open("ab") as feature_file:
            # Drops what an interrupted write left behind.
            key_file.truncate(self._count * _ENTRY.size)
            feature_file.truncate(self._count * self._spec.bytes_per_image)
            feature_file.write(features.data)
            feature_file.flush()
            key_file.write(
                b"".join(map(_ENTRY.pack, keys, (zlib.crc32(row.data) for row in features)))
            )

    def _require_space(self, images: int) -> None:
        needed, free = images * self._spec.bytes_per_image, shutil.disk_usage(self.folder).free
        if needed > free:
            raise RunError(
                f"The features of {images:,} images need {needed / 1e9:.2f} GB, but {self.folder} "
                f"has {free / 1e9:.2f} GB free. Choose another --cache_dir, or a smaller "
                "--image_height and --image_width."
            )
        logger.info(
            "Caching the features of %s images (%.2f GB) in %s",
            *(f"{images:,}", needed / 1e9, self.folder),
        )
