"""The rows of Parquet and Arrow tables, a few at a time, since they may hold images."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from diffjax.errors import DataError

ENDINGS = (".parquet", ".arrow", ".feather")
BATCH_ROWS = 64
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARRO", b"\xff\xff\xff\xff"


def is_arrow_or_parquet(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 (never raises; and a pipe can be read only once)
        return False
    return path.suffix.lower() in ENDINGS or _start(path) in (_PARQUET, _ARROW_STREAM)


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    try:
        from pyarrow import ipc, parquet
    except ImportError:
        raise DataError(
            f'{path} is a Parquet or Arrow table, which needs pyarrow: pip install ".[parquet]" in '
            "your clone of diffjax. Or write it as a CSV, with the images as files."
        ) from None
    try:
        with path.open("rb") as file:
            if (start := _start(path)) == _ARROW_FILE:
                table = ipc.open_file(file)
                batches = map(table.get_batch, range(table.num_record_batches))
            elif start == _ARROW_STREAM:
                batches = ipc.open_stream(file)
            else:
                table = parquet.ParquetFile(
                    file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
                )
                batches = table.iter_batches(BATCH_ROWS, use_threads=False)
            yield from records_of(batches)
    except Exception as error:  # damage comes as many kinds, from OSError to OverflowError
        raise DataError(
            f"{path} cannot be read as Parquet or Arrow ({error!r}); write or download it again"
        ) from None


def records_of(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        batch.validate(full=True)
        if len(set(batch.schema.names)) < len(batch.schema.names):
            raise DataError(f"two of the columns {batch.schema.names} share a name")
        notes = json.loads((batch.schema.metadata or {}).get(b"huggingface", "{}"))
        features = notes.get("info", {}).get("features", {})
        labels = {k: names for k, kind in features.items() if (names := class_names(kind))}
        for start in range(0, len(batch), BATCH_ROWS):
            for record in batch.slice(start, BATCH_ROWS).to_pylist():
                yield with_label_names(record, labels)


def class_names(kind: Any) -> Sequence[str]:
    """Of a Hugging Face feature, or of its JSON, that is a class or a list of classes."""
    if isinstance(kind, list):
        return class_names(kind[0]) if kind else ()
    fields = kind if isinstance(kind, dict) else getattr(kind, "__dict__", {})
    names = class_names(fields["feature"]) if "feature" in fields else fields.get("names")
    return names if isinstance(names, list) else ()


def with_label_names(record: dict[str, Any], labels: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Hugging Face stores a class as its number, and there 0 may well mean "changed"."""

    def named(cell: Any, names: Sequence[str]) -> Any:
        if isinstance(cell, list):
            return [named(number, names) for number in cell]
        if isinstance(cell, int):
            return names[cell] if 0 <= cell < len(names) else None
        return cell

    return record | {key: named(record[key], x) for key, x in labels.items() if key in record}


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4)
    except OSError:  # which reading the file reports
        return b""
