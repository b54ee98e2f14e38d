"""tensorflow-datasets without TensorFlow: builders over our readers, and a reader of theirs.

Nothing here uses the network. TFDS takes seconds to import, so each function does that itself.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import re
import sys
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image

from diffjax.datasets.fields import as_captions, as_split
from diffjax.datasets.inspection import require_usable
from diffjax.errors import DataError, SettingsError
from diffjax.images import Levels, check_images, image_key, load_image
from diffjax.images.levels import DEFAULT_LEVELS
from diffjax.records import Change, Dataset, ImageRef, Move, Pair

VERSION = "1.0.0"

_NAME = re.compile(r"(?P<name>\w+)(/(?P<config>\w[\w.-]*))?(:(?P<version>\d+\.\d+\.\d+))?")
_VERSION = re.compile(r"\d+\.\d+\.\d+")


def prepare(dataset: Dataset, data_dir: Path, levels: Levels = DEFAULT_LEVELS) -> Path:
    """Write a data set where `tfds.data_source(dataset.name, data_dir=data_dir)` finds it.

    Returns its folder. The same data is not written twice, and other data is never overwritten.
    """
    if not re.fullmatch(r"[a-zA-Z]\w*", dataset.name):
        raise SettingsError(f"{dataset.name} cannot be prepared: TFDS needs a plain word as a name")
    require_usable(dataset, check=partial(check_images, levels=levels))
    tfds = _import_tfds()
    try:
        builder = make_builder(dataset, Path(data_dir).expanduser().absolute(), levels)
        folder = Path(builder.data_dir)
        if not builder.is_prepared():
            with contextlib.redirect_stdout(sys.stderr):  # TFDS prints its progress
                config = tfds.download.DownloadConfig(try_download_gcs=False)
                builder.download_and_prepare(download_config=config)
        elif (builder.info.metadata or {}).get("fingerprint") != _fingerprint(dataset):
            raise DataError(f"{folder} already holds other data; remove it, or use another folder")
    except OSError as error:
        raise DataError(f"cannot write to {data_dir} ({error}); choose another folder") from error
    return folder


def make_builder(dataset: Dataset, data_dir: Path, levels: Levels = DEFAULT_LEVELS) -> Any:
    """A `tfds.core.GeneratorBasedBuilder` for any data set that one of the readers gives."""
    tfds = _import_tfds()
    image = tfds.features.Image(shape=(None, None, 3), encoding_format="png")
    features = {
        "id": tfds.features.Text(),
        "before": image,
        "after": image,
        "captions": tfds.features.Sequence(tfds.features.Text()),
        "labels": tfds.features.Text(doc="JSON: the pair's group, and its move or change"),
    }

    def examples(pairs: list[Pair]) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, pair in enumerate(pairs):
            images = {"before": _png(pair.before, levels), "after": _png(pair.after, levels)}
            texts = {"id": pair.id, "captions": list(pair.captions), "labels": _labels(pair)}
            yield index, images | texts

    # Unregistered, since this class is bound to one data set's pairs.
    with tfds.core.registered.skip_registration():

        class Builder(tfds.core.GeneratorBasedBuilder):  # type: ignore[name-defined]
            name = dataset.name
            VERSION = tfds.core.Version(VERSION)

            def _info(self) -> Any:
                return tfds.core.DatasetInfo(
                    builder=self,
                    description=f"Pairs of images with captions of their difference: {self.name}.",
                    features=tfds.features.FeaturesDict(features),
                    metadata=tfds.core.MetadataDict(),
                    disable_shuffling=True,
                )

            def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
                self.info.metadata.update(
                    provenance=dataset.provenance,
                    grammar=dataset.grammar,
                    fingerprint=_fingerprint(dataset),
                )
                return {s: self._generate_examples(p) for s, p in dataset.splits.items() if p}

            _generate_examples = staticmethod(examples)

    return Builder(data_dir=data_dir, file_format="array_record")


def read_tfds(name: str, data_dir: Path | None) -> Dataset:
    """Any prepared data set with `before`, `after` and `captions`, in only the splits that it has.

    Images stay in its files.
    """
    tfds = _import_tfds()
    root = Path(data_dir or tfds.core.constants.DATA_DIR).expanduser()
    folder = _prepared_folder(name, root)
    given: dict[str, list[Pair]] = {}
    notes = []
    with _explained(folder):
        builder = tfds.builder_from_directory(folder)
        _check_form(builder.info, folder)
        for their_name in builder.info.splits:
            try:
                split = as_split(their_name)
            except ValueError:
                notes.append(f"{folder}: the split {their_name!r} is not used")
            else:
                given.setdefault(split, []).extend(_Records(builder, their_name, folder).pairs())
        metadata = builder.info.metadata or {}
    if not given:
        raise DataError(f"{folder} has no split train, val or test; prepare it with one")
    provenance, grammar = metadata.get("provenance", ""), metadata.get("grammar")
    return Dataset(f"tfds:{name}", given, provenance, tuple(notes), grammar)


@cache
def _import_tfds() -> ModuleType:
    try:
        import tensorflow_datasets as tfds
        from tensorflow_datasets.core.utils import gcs_utils
    except ImportError as error:
        raise SettingsError(
            f"tensorflow-datasets cannot be imported ({error}); "
            "run `pip install tensorflow-datasets array-record importlib-resources`"
        ) from error
    # Otherwise some releases ask Google's bucket about every builder as it is constructed.
    gcs_utils._is_gcs_disabled = True
    return tfds


def _png(image: ImageRef, levels: Levels) -> bytes:
    # TFDS stores files as they are, so RGBA would come back with four channels, and unrotated.
    buffer = io.BytesIO()
    load_image(image, levels).save(buffer, "PNG", compress_level=3, icc_profile=None)
    return buffer.getvalue()


def _labels(pair: Pair) -> str:
    move, change = (label and asdict(label) for label in (pair.move, pair.change))
    return json.dumps({"group": pair.group, "move": move, "change": change})


def _parse_labels(text: str) -> tuple[str | None, Move | None, Change | None]:
    labels = json.loads(text)
    move, change = labels["move"], labels["change"]
    if move:
        move = Move(move["decoration"], move["block"], tuple(map(tuple, move["positions"])))
    if change:
        boxes = (change[side] and tuple(change[side]) for side in ("box_before", "box_after"))
        change = Change(change["type"], *boxes)
    return labels["group"], move, change


def _fingerprint(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for split, pairs in dataset.splits.items():
        for pair in pairs:
            images = image_key(pair.before), image_key(pair.after)
            digest.update(
                json.dumps([split, pair.id, images, pair.captions, _labels(pair)]).encode()
            )
    return digest.hexdigest()


def _prepared_folder(name: str, root: Path) -> Path:
    """Found here because TFDS's own search, on a miss, turns to lists of community data sets."""
    parts = _NAME.fullmatch(name)
    if parts is None:
        raise SettingsError(f"--dataset=tfds:{name} is malformed; write tfds:NAME[/CONFIG][:1.2.3]")
    base = root / parts["name"] / (parts["config"] or "")
    found = [
        path.parent
        for pattern in ("*/dataset_info.json", "*/*/dataset_info.json")
        for path in base.glob(pattern)
        if _VERSION.fullmatch(path.parent.name) and parts["version"] in (None, path.parent.name)
    ]
    if not found:
        raise DataError(
            f"no prepared data set {name} in {root}; give TFDS's data folder as --data, "
            "or write one with `diffjax prepare`"
        )
    configs = sorted({path.parent.name for path in found})
    if len(configs) > 1:
        raise DataError(
            f"{base} has the configs {', '.join(configs)}; choose one with "
            f"--dataset=tfds:{parts['name']}/CONFIG"
        )
    return max(found, key=lambda path: [int(number) for number in path.name.split(".")])


def _check_form(info: Any, folder: Path) -> None:
    names = list(info.features.keys())
    if missing := [name for name in ("before", "after", "captions") if name not in names]:
        raise DataError(
            f"{folder} has no feature {' or '.join(missing)} among {', '.join(names)}; "
            "prepare it with before, after and captions"
        )
    if info.file_format is None or info.file_format.value == "tfrecord":
        raise DataError(
            f"{folder} is in the tfrecord format, which needs TensorFlow; "
            'prepare it with file_format="array_record"'
        )


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # damaged records raise anything from protobuf's errors to OSError
        reason = str(error).strip().partition("\n")[0]
        raise DataError(f"{folder} cannot be read ({reason}); prepare it again") from error


class _Records:
    """One split's records, with images left encoded until they are needed."""

    def __init__(self, builder: Any, split: str, folder: Path) -> None:
        tfds = _import_tfds()
        self._split, self._folder = split, folder
        self._features = builder.info.features
        self._has_labels = "fingerprint" in (builder.info.metadata or {})
        self._source = builder.as_data_source(
            split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
        )
        self._parser = tfds.core.example_parser.ExampleParserNp(
            self._features.get_serialized_info()
        )
        self._lock = threading.Lock()  # images are loaded from several threads

    def pairs(self) -> Iterator[Pair]:
        ids = set()
        for index in range(len(self._source)):
            record = self._record(index)
            before, after = (
                _StoredImage(hashlib.sha256(_content(record[side])).hexdigest(), self, index, side)
                for side in ("before", "after")
            )
            name = "".join(_texts(record["id"])) if "id" in record else ""
            if not name or name in ids:
                name = f"{self._split}:{index}"
            ids.add(name)
            labels = _parse_labels(*_texts(record["labels"])) if self._has_labels else ()
            yield Pair(name, before, after, as_captions(_texts(record["captions"])), *labels)

    def image(self, index: int, side: str) -> Image.Image:
        with _explained(self._folder):
            stored = self._record(index)[side]
            if isinstance(self._features[side], _import_tfds().features.Image):
                return load_image(_content(stored))
            return load_image(self._features[side].decode_example_np(stored))

    def _record(self, index: int) -> dict[str, Any]:
        with self._lock:
            raw = self._source[index]
        return self._parser.parse_example(raw)


@dataclass(frozen=True, slots=True)
class _StoredImage:
    """Equal where the stored bytes are, so that an image of two pairs is cached once."""

    key: str
    records: _Records = field(compare=False, repr=False)
    index: int = field(compare=False)
    side: str = field(compare=False)

    def load(self) -> Image.Image:
        return self.records.image(self.index, self.side)


def _content(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, dict):  # a tensor of varying shape
        return b"".join(_content(value[key]) for key in sorted(value))
    array = np.asarray(value)
    return b"".join(array.ravel()) if array.dtype.kind in "OS" else array.tobytes()


def _texts(value: Any) -> list[str]:
    items = [] if value is None else np.asarray(value, dtype=object).ravel().tolist()
    return [item.decode() if isinstance(item, bytes) else str(item) for item in items]
