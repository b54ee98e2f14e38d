"""The feature cache: each distinct image goes through a frozen backbone once.

A folder serves one backbone, weights and preprocessing. `features.f16` holds rows of half
precision values, and `keys.bin` the SHA-256 of each row's image with the row's CRC-32. Both only
grow, under a lock. A row is checked before it is used, and extracted again if it is damaged.
The decoded images for fine-tuning are kept in the same way, in `pixels.bin`, and so are a
model's slow proposals, with a row for each pair.
"""

import contextlib
import hashlib
import json
import logging
import math
import re
import shutil
import struct
import zlib
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from tqdm import tqdm

from diffjax import atomic
from diffjax.errors import RunError
from diffjax.features.proposals import Proposer
from diffjax.features.spec import FeatureSpec
from diffjax.images import image_key
from diffjax.records import ImageRef
from diffjax.threads import cores

logger = logging.getLogger(__name__)

_FORMAT = 4  # raise it whenever built-in code gives other features for the same image
_KEY_BYTES = 32
_ENTRY = struct.Struct(f"<{_KEY_BYTES}sI")
_ATTEMPTS = 3
_IMAGES_PER_CORE, _PAIRS_PER_CORE, _MOST_BYTES_PER_WRITE = 64, 8, 2**29
_CLAIMS = 64

Extract = Callable[[Sequence[Any], Sequence[str]], np.ndarray]
"""(images, the keys that their content must have) -> their features."""


class CachedFeatures:
    """The features of some images, mapped from disk."""

    def __init__(self, table: np.ndarray, rows: dict[Any, int]):
        self.table = table
        self._rows = rows

    def rows(self, images: Iterable[Any]) -> np.ndarray:
        return np.array([self._rows[image] for image in images], np.int32)

    def __call__(self, images: Sequence[Any]) -> np.ndarray:
        return self.table[self.rows(images)]


class FeatureCache:
    """Given one image's `pixels` as an example, it holds such arrays in place of features."""

    def __init__(
        self,
        root: Path,
        spec: FeatureSpec | Proposer,
        weights_digest: str,
        pixels: np.ndarray | None = None,
    ):
        is_slow = isinstance(spec, Proposer)
        self._unit, self._each_core = (
            ("pair", _PAIRS_PER_CORE) if is_slow else ("image", _IMAGES_PER_CORE)
        )
        self._kind, file = "features", "features.f16"
        self._shape, self._dtype = tuple(spec.shape), np.dtype(np.float16)
        if pixels is not None:
            self._kind, file = "pixels", "pixels.bin"
            self._shape, self._dtype = pixels.shape, pixels.dtype
        self._row_bytes = math.prod(self._shape) * self._dtype.itemsize
        self._recipe = {"format": _FORMAT, **spec.description(), "weights_sha256": weights_digest}
        digest = hashlib.sha256(json.dumps(self._recipe).encode()).hexdigest()
        name = re.sub(r"\W", "_", self._recipe["backbone"])
        self.folder = root / self._kind / f"{name}-{digest[:16]}"
        self._features, self._keys = self.folder / file, self.folder / "keys.bin"
        self._entries: dict[bytes, tuple[int, int]] = {}  # row and checksum
        self._count = 0

    def features(
        self, images: Iterable[Any], extract: Extract, key_of: Callable[[Any], str] = image_key
    ) -> CachedFeatures:
        """Extracts what is not there yet, and maps the rest."""
        keys = {image: bytes.fromhex(key_of(image)) for image in dict.fromkeys(images)}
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
            shape = (self._count, *self._shape)
            if not self._count:
                return np.empty(shape, self._dtype), {}
            table = np.asarray(np.memmap(self._features, self._dtype, "r", shape=shape))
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
        damaged = dict(self._entries)
        size = max(1, min(self._each_core * cores(), _MOST_BYTES_PER_WRITE // self._row_bytes))
        with (
            tqdm(total=len(images), desc=self._kind, unit=self._unit, disable=None) as bar,
            contextlib.closing(self._claimed(images, size)) as shares,
        ):
            for share in shares:
                with self._lock():
                    self._catch_up()  # another process may have done some of them meanwhile
                todo = [key for key in share if self._entries.get(key) in (None, damaged.get(key))]
                bar.update(len(share) - len(todo))
                for chunk in (todo[first : first + size] for first in range(0, len(todo), size)):
                    found = extract([images[key] for key in chunk], [key.hex() for key in chunk])
                    with self._lock():
                        self._append(chunk, np.ascontiguousarray(found, self._dtype))
                    bar.update(len(chunk))

    def _claimed(self, keys: Iterable[bytes], size: int) -> Generator[list[bytes], None, None]:
        """Shares of about `size` keys, each kept from other runs and hosts until the next.

        Those that others are working on come last, once they have finished or died.
        """
        groups: dict[Path, list[bytes]] = {}
        for key in keys:
            groups.setdefault(self.folder / "claims" / str(key[0] % _CLAIMS), []).append(key)
        taken, share = [], list[bytes]()
        with contextlib.ExitStack() as held:
            for claim, group in groups.items():
                if share and len(share) + len(group) > size:
                    yield share
                    held.close()
                    share = []
                try:
                    held.enter_context(FileLock(claim, timeout=0))
                    share += group
                except Timeout:
                    taken.append(claim)
            yield share
        for claim in taken:
            with FileLock(claim):
                yield groups[claim]

    def _catch_up(self) -> None:
        """Reads the entries that are new since the last call. Of two for a key, the last wins."""
        whole = 0
        if self._keys.exists() and self._features.exists():
            rows = self._features.stat().st_size // self._row_bytes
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
            feature_file.truncate(self._count * self._row_bytes)
            feature_file.write(features.data)
            feature_file.flush()
            key_file.write(
                b"".join(map(_ENTRY.pack, keys, (zlib.crc32(row.data) for row in features)))
            )

    def _require_space(self, images: int) -> None:
        needed, free = images * self._row_bytes, shutil.disk_usage(self.folder).free
        if needed > free:
            raise RunError(
                f"The {self._kind} of {images:,} {self._unit}s need {needed / 1e9:.2f} GB, but "
                f"{self.folder} has {free / 1e9:.2f} GB free. Choose another --cache_dir, or a "
                "smaller --image_height and --image_width."
            )
        logger.info(
            "Caching the %s of %s (%.2f GB) in %s",
            *(self._kind, f"{images:,} {self._unit}s", needed / 1e9, self.folder),
        )
