"""The tables that --data names: one file, or a folder with a table for each split."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from diffjax.datasets.fields import SPLIT_NAMES, as_split
from diffjax.errors import DataError
from diffjax.files.problems import some

_USUAL_NAMES = ("pairs.csv", "pairs.tsv", "pairs.json", "pairs.jsonl")
_LATER_NAMES = ("pairs.xlsx", "pairs.parquet", "pairs.arrow")  # often beside their export as CSV
_TABLE = re.compile(r"\.(?:(?:[ct]sv|jsonl?|ndjson)(?:\.gz)?|xlsx|parquet|arrow|feather)$", re.I)
# Hidden files, a spreadsheet's lock, and what Hugging Face keeps beside its tables.
_NO_TABLE = re.compile(
    r"[.~].*|_delta_log|(?:state|dataset_(?:dict|infos?))\.json|cache-.*\.arrow", re.S
)
# Without splits: Hugging Face's names, and what is left of those of Spark's shards.
_WHOLE_SET = re.compile(r"metadata\.\w+|data\.arrow|\.[\w.]+")
_SHARD = re.compile(r"-\d+-of-(\d+)(?:-[0-9a-f]+)?(?=\.)|^\d+(?=\.parquet)|^part-\d+[-\w]*(?=\.)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPLIT_WORD = re.compile(
    f"({'|'.join(n for own in SPLIT_NAMES.values() for n in own)})(?:set)?", re.I
)
_DEEPEST = 2  # as in default/train/0000.parquet


class TablePart(NamedTuple):
    path: Path
    split: str = ""  # as its name spells it
    records: Iterable[Any] | None = None  # of a table in memory, whose `path` only names it


def table_parts(path: Path) -> list[TablePart]:
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib raises on an overlong name)
        return [TablePart(path)]
    for names in (_USUAL_NAMES, _LATER_NAMES):
        if found := [name for name in names if (path / name).is_file()]:
            if found[1:]:
                raise DataError(f"{path} holds {some(found)}; name the one to read")
            return [TablePart(path / found[0])]
    words = {name: _split_word(name) for name in _tables_in(path, Path())}
    folders = {name.parent for name, word in words.items() if word} | {Path()}
    tables = {name: word for name, word in words.items() if name.parent in folders}
    if not any(tables.values()) and tables and all(_WHOLE_SET.fullmatch(_whole(n)) for n in tables):
        _require_one_table(path, list(tables), "the pairs")
        return [TablePart(path / name) for name in tables]
    if (strays := [name for name, word in tables.items() if not word]) or not tables:
        about = f", with tables whose names give no split ({some(strays, 9)})" if strays else ""
        raise DataError(
            f"{path} is a folder{about}; name the file of pairs in it, keep only a table each "
            "for train, val and test, or, for a published data set, add --dataset=NAME"
        )
    parts = []
    for split in SPLIT_NAMES:
        own = [name for name, word in tables.items() if as_split(word) == split]
        _require_one_table(path, own, split)
        parts += [TablePart(path / name, tables[name]) for name in own]
    return parts


def table_file(path: Path) -> Path:
    first, *others = (part.path for part in table_parts(path))
    if others:
        names = [table.relative_to(path) for table in (first, *others)]
        raise DataError(f"{path} holds several tables ({some(names, 9)}); name one of them")
    return first


def _tables_in(root: Path, folder: Path) -> Iterator[Path]:
    try:
        entries = sorted(os.scandir(root / folder), key=lambda entry: entry.name)
    except OSError as error:
        if folder.parts:  # such as lost+found
            return
        raise DataError(f"{root}: {str(error.strerror).lower()}; check the path") from None
    for entry in entries:
        if _NO_TABLE.fullmatch(entry.name):
            continue
        if entry.is_dir():
            is_run = os.path.lexists(Path(entry, "config.json"))  # with its predictions/test.json
            if len(folder.parts) < _DEEPEST and not is_run:
                yield from _tables_in(root, folder / entry.name)
        elif _TABLE.search(entry.name):
            yield folder / entry.name


def _split_word(name: Path) -> str:
    """Empty unless the path names just one split."""
    words = [found[1] for w in _WORD.findall(str(name)) if (found := _SPLIT_WORD.fullmatch(w))]
    return words[0] if len(set(map(as_split, words))) == 1 else ""


def _whole(name: Path) -> str:
    """The name of the table that a shard is a part of."""
    return str(name.parent / (_SHARD.sub("", name.name) or name.name))


def _require_one_table(folder: Path, names: list[Path], what: str) -> None:
    if len(set(map(_whole, names))) > 1:
        raise DataError(f"{folder} has several tables for {what}: {some(names, 9)}; keep one")
    for shard in filter(None, (_SHARD.search(name.name) for name in names)):
        if shard[1] and int(shard[1]) != len(names):
            raise DataError(
                f"{folder} has {len(names)} shards for {what} ({some(names)}), and their names "
                f"count {int(shard[1])}; download the table again"
            )
