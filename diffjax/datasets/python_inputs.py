"""Data as a notebook holds it: a Dataset, Pairs, a pandas or Arrow table, a Hugging Face data set.

Those libraries' objects are known by their methods, so that none of them is ever imported.
"""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set, ValuesView
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax.datasets.fields import as_captions, as_name, as_split
from diffjax.datasets.image_columns import ImageColumns
from diffjax.datasets.pairs import LABEL_COLUMNS, TableLayout, given_pairs, pairs_header
from diffjax.datasets.table_files import TablePart
from diffjax.errors import DataError
from diffjax.files.arrow import BATCH_ROWS, class_names, records_of, with_label_names
from diffjax.files.embedded import Embedded, PlainCells
from diffjax.files.problems import quoted, some
from diffjax.records import Dataset, Pair

_NAME = Path("the data")  # in messages
_KINDS = "a path, a Dataset, a list of Pairs, a pandas table or a Hugging Face data set"


def is_path(data: Any) -> bool:
    return data is None or isinstance(data, str | os.PathLike)


def is_table(data: Any) -> bool:
    return any(hasattr(data, method) for method in ("itertuples", "to_batches", "cast_column"))


def is_by_split(data: Any) -> bool:
    """Such as a DatasetDict."""

    def holds_pairs(part: Any) -> bool:
        return is_table(part) or isinstance(next(iter(part), None), Pair)

    parts = data.values() if isinstance(data, Mapping) else ()
    return any(holds_pairs(part) for part in parts if is_table(part) or isinstance(part, list))


def records(data: Any) -> Iterator[Any]:
    """The rows of a table as dictionaries, one by one; the items of anything else."""
    if hasattr(data, "itertuples"):  # pandas
        if all(name is not None and name not in data.columns for name in data.index.names):
            data = data.reset_index()
        if not data.columns.is_unique:
            raise DataError(f"Two of the columns {some(list(data.columns), 12)} share a name.")
        cells, gaps = (table.itertuples(False, None) for table in (data, data.isna()))
        for row, is_gap in zip(cells, gaps, strict=True):
            yield {n: None if x else v for n, v, x in zip(data.columns, row, is_gap, strict=True)}
    elif hasattr(data, "to_batches"):  # pyarrow
        yield from records_of(data.to_batches())
    elif hasattr(data, "cast_column"):  # Hugging Face
        features = (data.features or {}).items()
        labels = {name: names for name, kind in features if (names := class_names(kind))}
        if getattr(data, "format", {}).get("type") != "custom":  # whose transform must run
            # As Arrow, an image is its file, and is neither decoded nor encoded again.
            batches = data.with_format("arrow").iter(BATCH_ROWS)
            data = (row for batch in batches for row in batch.to_pylist())
        yield from (with_label_names(row, labels) for row in data)
    else:
        yield from data.pairs if isinstance(data, Dataset) else data


def as_given(data: Any, layout: TableLayout, facts: str, unpack_to: Path) -> Dataset:
    """As `given_pairs`. Images in memory become files in `unpack_to`."""
    if isinstance(data, Dataset):
        whole, data = data, data.splits
    elif isinstance(data, Mapping) and not is_by_split(data):
        raise DataError(f"`data` is a dictionary, but not one of splits; give {_KINDS}.")
    elif isinstance(data, Iterable) or is_table(data):
        whole, data = Dataset("pairs", {}), data if isinstance(data, Mapping) else {"": data}
    else:
        raise DataError(f"`data` is {quoted(data)}; give {_KINDS}.")
    parts: dict[str, Iterator[Any]] = {}
    are_pairs = set()
    for name, part in data.items():
        rows = records(part)
        for first in itertools.islice(rows, 1):
            if (split := _split(name)) in parts:
                raise DataError(f"Two of the splits {some(list(data))} mean {split}; keep one.")
            parts[split] = itertools.chain([first], rows)
            are_pairs.add(isinstance(first, Pair))
    if not parts:
        raise DataError("`data` holds no pairs.")
    if True not in are_pairs:
        tables = [TablePart(_NAME / split, split, rows) for split, rows in parts.items()]
        return given_pairs(tables, layout, facts, unpack_to=unpack_to)
    splits = {split: [_on_disk(pair, unpack_to) for pair in own] for split, own in parts.items()}
    for pairs in splits.values():
        require_own_ids(pairs)
    return replace(whole, splits=splits)


def require_own_ids(pairs: Iterable[Pair]) -> None:
    if twice := [id_ for id_, count in Counter(pair.id for pair in pairs).items() if count > 1]:
        raise DataError(f"Several Pairs have one id ({some(twice)}); give each its own.")


def image_pairs(data: Any, **layout: str) -> Iterable[Any]:
    """(before, after) for each Pair or row, lazily. Anything else comes back as it is.

    A Dataset or a DatasetDict gives its splits in turn. `layout` is as in `TableLayout`.
    """
    if is_by_split(data):
        return _image_pairs(itertools.chain(*map(records, data.values())), TableLayout(**layout))
    if isinstance(data, Dataset | Iterator | Set | ValuesView) or is_table(data):
        return _image_pairs(records(data), TableLayout(**layout))
    if isinstance(data, list | tuple) and data and isinstance(data[0], Pair | Mapping):
        return _image_pairs(data, TableLayout(**layout))
    return data


def _image_pairs(items: Iterable[Any], layout: TableLayout) -> Iterator[Any]:
    images = ImageColumns(Path(), (layout.before_folder, layout.after_folder))
    header = pairs_header(False, LABEL_COLUMNS, layout.columns, images.has_folders())
    for number, item in enumerate(items, start=1):
        if isinstance(item, Mapping):
            row = PlainCells()(item)
            try:
                if fault := header.fault(list(row)):
                    raise ValueError(fault)
                values = {column: row[header.names[own[0]]] for column, own in header.found.items()}
                located = images.locate(values)[1:]
            except ValueError as error:
                raise DataError(f"{_NAME}, row {number}: {error}") from None
            yield tuple(image.image if isinstance(image, Embedded) else image for image in located)
        else:
            yield (item.before, item.after) if isinstance(item, Pair) else item


def _split(name: Any) -> str:
    try:
        return name and as_split(str(name))
    except ValueError as error:
        raise DataError(f"In `data`, {error}.") from None


def _on_disk(pair: Any, folder: Path) -> Pair:
    def file(image: Any) -> Any:
        cell = PlainCells()(image)
        if isinstance(cell, Embedded):
            return cell.unpacked(folder)
        return Path(as_name(cell, "image")).expanduser().absolute()

    if not isinstance(pair, Pair):
        raise DataError(f"`data` holds {quoted(pair)} among its Pairs.")
    try:
        return replace(
            pair,
            id=as_name(PlainCells()(pair.id), "id"),
            before=file(pair.before),
            after=file(pair.after),
            captions=as_captions(PlainCells()(pair.captions)),
            group=None if pair.group is None else str(pair.group),
            mask=None if pair.mask is None else file(pair.mask),
        )
    except ValueError as error:
        raise DataError(f"In the pair {quoted(pair.id)}, {error}.") from None
