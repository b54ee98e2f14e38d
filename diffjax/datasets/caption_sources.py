"""Python's objects, and folders of split tables, as one side of a scoring."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from diffjax.datasets.image_columns import unpacked_images
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.python_inputs import is_by_split, is_path, is_table, records, require_own_ids
from diffjax.files.captions.authors import ACCEPTED, STATUS
from diffjax.files.captions.fact_columns import parse_facts
from diffjax.files.captions.sources import CaptionSource
from diffjax.files.embedded import PlainCells, names_only
from diffjax.records import Caption, Dataset, Pair


def is_in_split_tables(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        return os.path.isdir(os.path.expanduser(data))  # noqa: PTH111, PTH112 (never raise)
    return is_by_split(data) and any(map(is_table, data.values()))


def read_as_for_training(
    data: Any, columns: str, encoding: str, facts: str | Sequence[str]
) -> tuple[str, Dataset]:
    """What is left of `columns` for the predictions, and the pairs."""
    entries = [entry.strip() for entry in columns.split(",")]
    left = [entry for entry in entries if entry.lower().startswith("prediction")]
    own = [re.sub("(?i)^reference", "caption", entry) for entry in entries if entry not in left]
    config = PairsConfig(
        columns=",".join(own), encoding=encoding, facts=",".join(parse_facts(facts))
    )
    data = Path(data).expanduser() if is_path(data) else data
    return ",".join(left), config.given(data, unpacked_images())


def caption_source(data: Any) -> CaptionSource:
    """Python's objects as the rows or the mapping that a JSON file would hold."""
    if is_path(data):
        return data
    if isinstance(data, Dataset) or is_by_split(data):
        dataset = data if isinstance(data, Dataset) else Dataset("", dict(data))
        rows = zip(_rows(dataset.pairs), dataset.pairs, strict=True)
        return [row | _facts(dataset, pair) for row, pair in rows]
    if isinstance(data, Mapping):
        return {key: _row(value) for key, value in data.items()}
    if is_table(data):
        return list(map(names_only, map(PlainCells(), records(data))))
    if getattr(getattr(data, "index", None), "name", None):  # a column of pandas, by its ids
        return [{"image_id": key, "caption": _row(value)} for key, value in data.items()]
    return _rows(list(data)) if isinstance(data, Iterable) else data


def _rows(items: Sequence[Any]) -> list[Any]:
    require_own_ids(item for item in items if isinstance(item, Pair))
    return list(map(_row, items))


def _row(item: Any) -> Any:
    if isinstance(item, Pair):
        texts = [item.captions] if isinstance(item.captions, str) else item.captions
        written = [text for text in texts if text not in item.suggested]
        changed = item.change and item.change.type != "no_change"
        # As objects, which are never taken for the words of one sentence.
        captions = [{"text": text} for text in written or texts]
        row = {"image_id": item.id, "caption": captions, "changed": changed}
        return row | ({STATUS: ACCEPTED} if texts and not written else {})
    return item.text if isinstance(item, Caption) else item


def _facts(dataset: Dataset, pair: Pair) -> dict[str, str]:
    return {column: ";".join(own.get(pair.id, ())) for column, own in dataset.facts.items()}
