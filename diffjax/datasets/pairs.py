"""A user's own pairs: a table with `before`, `after` and `caption`."""

import ast
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.datasets.fields import as_captions, as_name, as_split, as_text
from diffjax.datasets.splitting import complete_splits
from diffjax.errors import DataError
from diffjax.files.paths import PathFinder, tidy_path
from diffjax.files.problems import Problems, printable, quoted, some
from diffjax.files.tables import Row, iterate_rows
from diffjax.records import Dataset, Pair

_IMAGES = {
    side: (f"{side}_image", f"image_{side}", f"{side}_path", f"{side}_file", f"{side}_img")
    for side in ("before", "after")
}
_CAPTION = {"caption": ("captions", "caption_1", "sentence", "sentences", "description", "text")}
_MORE_CAPTIONS = {f"caption_{number}": () for number in (0, *range(2, 21))}
_ID = {"id": ("pair_id", "image_id")}
_SPLIT = {"split": ("subset", "partition")}
_FILE_NAMES = ("pairs.csv", "pairs.tsv", "pairs.json", "pairs.jsonl")
_ROW_IN_CAPTION = re.compile(r"\n.*\.(png|jpe?g|gif|tiff?|webp|bmp) *[,;\t|]", re.IGNORECASE)


@dataclass(slots=True)
class _Draft:
    """A pair while its rows are gathered."""

    place: str
    name: str  # the id where the file gives none
    before: Path
    after: Path
    captions: list[str]
    id: str = ""
    split: str = ""
    names_split: bool = False  # also when it is misspelt, which is reported once

    def finished(self) -> Pair:
        return Pair(self.id or self.name, self.before, self.after, tuple(self.captions))


def read_pairs(path: Path, split_seed: int = 0) -> Dataset:
    """The pairs of a table, in its own splits or, where it gives none, in seeded ones."""
    table = _Table(path, captioned=True)
    given: dict[str, list[Pair]] = {}
    for draft in table.drafts.values():
        given.setdefault(draft.split or "train", []).append(draft.finished())
    warnings = table.warnings()
    del table
    splits, notes = complete_splits(given, split_seed)
    return Dataset("pairs", splits, warnings=(*warnings, *notes))


def read_uncaptioned(path: Path) -> list[Pair]:
    """The pairs of a table in its order, whatever their split. Captions are optional."""
    return [draft.finished() for draft in _Table(path, captioned=False).drafts.values()]


class _Table:
    """Reads all rows, merges those with the same two images, and raises every fault at once."""

    def __init__(self, path: Path, captioned: bool) -> None:
        self.path = _table_file(Path(path))
        self.drafts: dict[tuple[Path, Path], _Draft] = {}
        self._problems = Problems(self.path)
        self._finder = PathFinder(self.path.parent)
        self._without_caption: list[str] = []
        self._with_second_id: list[str] = []
        required = {**_IMAGES, **(_CAPTION if captioned else {})}
        optional = {**_ID, **_CAPTION, **_MORE_CAPTIONS, **(_SPLIT if captioned else {})}
        for row in iterate_rows(self._problems, required, optional):
            try:
                self._add(row, captioned)
            except ValueError as error:
                self._problems.add(row.place, str(error))
        self._check_ids_and_splits()
        if self._problems.found:
            self._problems.found.sort(key=lambda text: int(re.findall(r"\d+", text)[0]))
            self._add_later_faults()  # last, or a thousand missing images would hide the rest
            self._problems.raise_if_any()
        if not self.drafts:
            raise DataError(f"{self.path} has no rows; add one for each caption of a pair")

    def warnings(self) -> list[str]:
        remarks = (
            (self._without_caption, "the caption is empty, and is not trained on"),
            (self._with_second_id, "the same two images had another id before, which is kept"),
        )
        return [f"{self.path}, {some(places)}: {remark}" for places, remark in remarks if places]

    def _add(self, row: Row, captioned: bool) -> None:
        before, after = (_image_name(row.values[side], side) for side in _IMAGES)
        images = self._finder.find(before), self._finder.find(after)
        draft = self.drafts.get(images)
        if draft is None:
            draft = self.drafts[images] = _Draft(row.place, f"{before}|{after}", *images, [])

        if as_text(row.values.get("split"), "split").strip():
            draft.names_split = True
            split = as_split(row.values["split"])
            draft.split = draft.split or split
            if draft.split != split:
                raise ValueError(
                    f"this pair is in {split} here, but in {draft.split} at {draft.place}; "
                    "choose one"
                )

        if pair_id := as_text(row.values.get("id"), "id").strip():
            draft.id = draft.id or pair_id
            if draft.id != pair_id:
                self._with_second_id.append(row.place)

        captions = _captions(row)
        if captioned and not captions:
            self._without_caption.append(row.place)
            captions = [""]  # kept, so that `inspect` counts it
        draft.captions += captions

    def _check_ids_and_splits(self) -> None:
        has_splits = any(draft.split for draft in self.drafts.values())
        owners: dict[str, _Draft] = {}
        for draft in self.drafts.values():
            owner = owners.setdefault(draft.id or draft.name, draft)
            if owner is not draft:
                self._problems.add(
                    draft.place,
                    f"the id {quoted(draft.id or draft.name)} belongs to other images at "
                    f"{owner.place}; give each pair its own id",
                )
            if has_splits and not draft.names_split:
                self._problems.add(
                    draft.place, "the split is empty, though other rows have one; fill it in"
                )

    def _add_later_faults(self) -> None:
        """These alone do not stop reading, but the user is about to edit the file anyway."""
        for place in self._without_caption:
            self._problems.add(place, "the caption is empty; write one, or the row is skipped")
        for draft in self.drafts.values():
            for image in (draft.before, draft.after):
                if not os.path.lexists(image):
                    self._problems.add(draft.place, f"there is no image {printable(image)}")


def _table_file(path: Path) -> Path:
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib raises on an overlong name)
        return path
    found = [path / name for name in _FILE_NAMES if (path / name).is_file()]
    if len(found) != 1:
        raise DataError(
            f"{path} is a folder; name the file of pairs in it, or, for a published data set, "
            "add --dataset=NAME"
        )
    return found[0]


def _image_name(value: Any, side: str) -> str:
    name = as_name(value, f"{side} image")
    if re.match(r"(https?|s3|gs|ftp)://", name, re.IGNORECASE):
        raise ValueError(f"{quoted(name)} is an address; download the image and give its path")
    return tidy_path(name)


def _captions(row: Row) -> list[str]:
    """The captions of a row that are not empty, each on one line."""
    cells = [value for column, value in row.values.items() if column.startswith("caption")]
    captions = [caption for cell in cells for caption in as_captions(_unpacked(cell))]
    if any("\n" in caption and _ROW_IN_CAPTION.search(caption) for caption in captions):
        raise ValueError('the caption runs on into the next row; close its quotation mark (")')
    tidy = (" ".join(unicodedata.normalize("NFC", caption).split()) for caption in captions)
    return [caption for caption in tidy if caption]


def _unpacked(cell: Any) -> Any:
    """pandas writes a list of captions into one CSV cell as Python source."""
    if isinstance(cell, str) and cell.startswith(("['", '["')) and cell.endswith("]"):
        try:
            value = ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return cell
        if isinstance(value, list):
            return value
    return cell
