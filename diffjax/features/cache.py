"""The feature cache: each distinct image goes through a frozen backbone once.

A folder serves one backbone, weights and preprocessing. `features.f16` holds rows of half
precision values, and `keys.bin` the SHA-256 of each row's image. Both only grow, under a lock,
and a key is written after its row is safely on disk: whatever has a key is whole.
"""

import hashlib
import json
import logging
import os
import re
import shutil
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

_FORMAT = 2  # raise it whenever built-in code gives other features for the same image
_KEY_BYTES = 32
_IMAGES_PER_WRITE = 128

Extract = Callable[[Sequence[ImageRef]], np.ndarray]


def cache_root(cache_dir: Path | str | None = None) -> Path:
    """Where features and compiled programs are kept between runs."""
    if chosen := cache_dir or os.environ.get("DIFFJAX_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "diffjax"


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
        self._rows: dict[bytes, int] = {}
        self._count = 0

    def features(self, images: Iterable[ImageRef], extract: Extract) -> CachedFeatures:
        """Extracts what is not there yet, and maps the rest."""
        keys = {image: bytes.fromhex(image_key(image)) for image in dict.fromkeys(images)}
        try:
            self._fill({key: image for image, key in keys.items()}, extract)
            table = np.memmap(
                self._features, np.float16, "r", shape=(self._count, *self._spec.shape)
            )
        except OSError as error:
            raise RunError(
                f"Cannot write the feature cache in {self.folder}: {error.strerror or error}. "
                "Free some space or choose another --cache_dir; finished images are kept."
            ) from error
        rows = {image: self._rows[key] for image, key in keys.items()}
        return CachedFeatures(np.asarray(table), rows)

    def _fill(self, images: dict[bytes, ImageRef], extract: Extract) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock")
        with lock:
            if not (self.folder / "recipe.json").exists():
                atomic.write_json(self.folder / "recipe.json", self._recipe)
            self._catch_up()
        missing = [key for key in images if key not in self._rows]
        if not missing:
            return
        self._require_space(len(missing))
        with tqdm(total=len(missing), desc="features", unit="image", disable=None) as bar:
            for first in range(0, len(missing), _IMAGES_PER_WRITE):
                chunk = missing[first : first + _IMAGES_PER_WRITE]
                with lock:
                    self._catch_up()  # another run may have done some of them meanwhile
                    if todo := [key for key in chunk if key not in self._rows]:
                        self._append(todo, extract([images[key] for key in todo]))
                bar.update(len(chunk))

    def _catch_up(self) -> None:
        """Reads the keys that were added since the last call."""
        if not (self._keys.exists() and self._features.exists()):
            return
        whole = min(
            self._keys.stat().st_size // _KEY_BYTES,
            self._features.stat().st_size // self._spec.bytes_per_image,
        )
        with self._keys.open("rb") as file:
            file.seek(self._count * _KEY_BYTES)
            for row in range(self._count, whole):
                self._rows[file.read(_KEY_BYTES)] = row
        self._count = whole

    def _append(self, keys: list[bytes], features: np.ndarray) -> None:
        with self._keys.open("ab") as key_file, self._features.open("ab") as feature_file:
            # Drops what an interrupted write left behind.
            key_file.truncate(self._count * _KEY_BYTES)
            feature_file.truncate(self._count * self._spec.bytes_per_image)
            feature_file.write(np.ascontiguousarray(features, np.float16).data)
            feature_file.flush()
            os.fsync(feature_file.fileno())
            key_file.write(b"".join(keys))
        self._catch_up()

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
