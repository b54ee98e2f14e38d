"""A user's own pairs: a table with `before`, `after` and `caption`."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from diffjax.datasets.fields import as_captions, as_split, as_text
from diffjax.datasets.image_columns import SIDES, ImageColumns
from diffjax.datasets.reading_rules import PRESENT_RULES, ReadingRules
from diffjax.datasets.table_files import TablePart, table_parts
from diffjax.datasets.table_files import table_file as table_file
from diffjax.errors import DataError, SettingsError
from diffjax.files.captions import column_names as known
from diffjax.files.captions.authors import is_by_a_model
from diffjax.files.captions.cells import CaptionCells, Words
from diffjax.files.captions.changed_column import ChangedColumn
from diffjax.files.captions.fact_columns import FactColumns
from diffjax.files.captions.markers import markup_notes
from diffjax.files.columns import Header, parse_columns
from diffjax.files.embedded import PlainCells
from diffjax.files.problems import PartProblems, Problems, printable, quoted, some
from diffjax.files.tables import Row, iterate_rows, record_rows
from diffjax.records import Dataset, Facts, Pair

_COLUMNS = {
    "before": known.BEFORE,
    "after": known.AFTER,
    "caption": known.CAPTION,
    "id": ("pairid|imageid",),
    "image": known.IMAGE,
    "split": ("subset|partition",),
    "changed": known.CHANGED,
    "group": ("scene",),
    "mask": ("(change)?mask(path|file|image)?",),
}
LABEL_COLUMNS = ("changed", "group", "mask")  # captioning does without them
_ROW_IN_CAPTION = re.compile(r"\n.*\.(png|jpe?g|gif|tiff?|webp|bmp) *[,;\t|]", re.IGNORECASE)


@dataclass(slots=True)
class _Draft:
    """A pair while its rows are gathered."""

    place: str
    name: str  # the id where the file gives none
    before: Path
    after: Path
    captions: list[str | Words]
    id: str = ""
    split: str = ""
    names_split: bool = False  # also when it is misspelt, which is reported once
    group: str = ""
    mask: Path | None = None
    by_people: list[str | Words] = field(default_factory=list)  # those of the captions


class TableLayout(NamedTuple):
    """The flags that say how to read a table."""

    columns: str = ""
    encoding: str = ""
    before_folder: str = ""
    after_folder: str = ""


def read_pairs(
    path: Path, split_seed: int = 0, *, facts: str | Sequence[str] = "", **layout: str
) -> Dataset:
    """The pairs of a table, in its own splits or, where it gives none, in seeded ones.

    `facts` names the columns that captions are checked against.
    """
    given = given_pairs(table_parts(Path(path)), TableLayout(**layout), facts)
    return PRESENT_RULES.split(given, split_seed)


def given_pairs(
    parts: Sequence[TablePart],
    layout: TableLayout,
    facts: str | Sequence[str],
    rules: ReadingRules = PRESENT_RULES,
    unpack_to: Path | None = None,
) -> Dataset:
    """In only the splits that the tables give; all under "" if they give none."""
    table = _Table(parts, True, layout, facts, rules, unpack_to)
    splits: dict[str, list[Pair]] = {}
    for split, pair in table.pairs():
        splits.setdefault(split, []).append(pair)
    captions = [caption for own in splits.values() for pair in own for caption in pair.captions]
    notes = [f"{table.path}: {note}" for note in markup_notes(captions, "captions")]
    return Dataset("pairs", splits, warnings=(*table.warnings, *notes), facts=table.facts)


def read_uncaptioned(path: Path, **layout: str) -> list[Pair]:
    """A pair for each row in order, but for rows that only add a caption to an earlier one."""
    table = _Table(table_parts(Path(path)), False, TableLayout(**layout))
    return [pair for _, pair in table.pairs()]


class _Table:
    """Reads all rows, merges those of one pair, and raises every fault at once."""

    def __init__(
        self,
        parts: Sequence[TablePart],
        captioned: bool,
        layout: TableLayout,
        facts: str | Sequence[str] = "",
        rules: ReadingRules = PRESENT_RULES,
        unpack_to: Path | None = None,
    ):
        self.path = path = Path(os.path.commonpath([part.path for part in parts]))
        self._captioned = captioned
        self._drafts: dict[tuple[Any, ...], _Draft] = {}
        self._problems = Problems(path)
        self._cells = CaptionCells()
        self._changed = ChangedColumn(self._problems)
        self._facts = FactColumns(facts, self._problems)
        self._has_split_files = len({part.split for part in parts}) > 1
        cells: dict[str, PlainCells] = defaultdict(PlainCells)
        ignored = () if captioned else LABEL_COLUMNS
        for part in parts:
            root = part.path.parent if part.records is None else Path()
            images = ImageColumns(root, (layout.before_folder, layout.after_folder), unpack_to)
            has_folders = images.has_folders(part.split)
            header = rules.header(pairs_header(captioned, ignored, layout.columns, has_folders))
            problems = PartProblems(part.path, self._problems)
            if part.records is None:
                rows = iterate_rows(problems, header, layout.encoding, cells[part.split])
            else:
                rows = record_rows(part.records, header, problems, cells[part.split])
            for row in rows:
                try:
                    self._take_split(row, part.split)
                    self._add(row._replace(place=problems.place(row.place)), images, header)
                    self._cells.asked(known.question_of(row, header))
                except ValueError as error:
                    problems.add(row.place, str(error))
        self._keep_ids_of_files_apart()
        self.facts = self._facts_by_id(header) if self._drafts else {}
        self._check_ids_and_splits()
        self._changes = self._changed.changes()
        if self._problems.found:
            self._add_later_faults()
            self._problems.raise_if_any()
        if not self._drafts:
            raise DataError(f"{path} has no rows; add one for each caption of a pair")
        notes = self._cells.settle() + known.vague_caption_notes(header)
        if captioned and not any(draft.captions for draft in self._drafts.values()):
            names = some([quoted(name) for name in header.names], 12)
            absence = f"no column 'caption' among {names}; --columns=caption:NAME names one"
            if not self._changes:
                raise DataError(f"{path}: {absence}")
            notes.append(absence)
        self.warnings = self._problems.warnings() + [f"{path}: {note}" for note in notes]

    def pairs(self) -> Iterator[tuple[str, Pair]]:
        """Each with the split that the table gives it."""
        has_captions = any(any(draft.captions) for draft in self._drafts.values())
        for key, draft in self._drafts.items():
            captions = tuple(self._cells.texts(draft.captions)) if has_captions else ()
            by_people = {"", *self._cells.texts(draft.by_people)}
            pair = Pair(
                draft.id or draft.name,
                draft.before,
                draft.after,
                captions,
                group=draft.group or None,
                change=self._changes.get(key),
                mask=draft.mask,
                suggested=tuple(caption for caption in captions if caption not in by_people),
            )
            yield draft.split, pair

    def _take_split(self, row: Row, of_file: str) -> None:
        """A lone table is often called "train" whatever it holds, so there its column wins."""
        if not of_file:
            return
        own = row.values["split"] = as_text(row.values.get("split"), "split").strip() or of_file
        if self._has_split_files and as_split(own) != as_split(of_file):
            raise ValueError(f"the split is {quoted(own)} in the table for {of_file}; choose one")

    def _keep_ids_of_files_apart(self) -> None:
        """The table of each split may count its rows from the start."""
        used = {(draft.id or draft.name, draft.split) for draft in self._drafts.values()}
        if self._has_split_files and len(used) > len(dict(used)):
            for draft in self._drafts.values():
                draft.id = f"{draft.split}/{draft.id or draft.name}"

    def _add(self, row: Row, images: ImageColumns, header: Header) -> None:
        name, *located = images.locate(row.values)
        before, after = map(images.file, located)
        pair_id = as_text(row.values.get("id"), "id").strip()
        key: tuple[Any, ...] = (before, after)
        if located != [before, after]:  # copies inside a table stay apart, as copies of files do
            key += (name, pair_id, str(row.values.get("split")))
        if not self._captioned:
            first = self._drafts.get(key)
            if first and pair_id not in ("", first.id) and first.id:
                key += (pair_id,)
            if key in self._drafts and not any(row.values.get("caption", ())):
                key += (row.place,)
        draft = self._drafts.setdefault(key, _Draft(row.place, name, before, after, []))

        if self._captioned and as_text(row.values.get("split"), "split").strip():
            draft.names_split = True
            split = as_split(row.values["split"])
            draft.split = draft.split or split
            if draft.split != split:
                raise ValueError(
                    f"this pair is in {split} here, but in {draft.split} at {draft.place}; "
                    "choose one"
                )

        draft.id = draft.id or pair_id
        if pair_id not in ("", draft.id):
            self._problems.warn(
                row.place, "the same two images had another id before, which is kept"
            )
        group = _group(row.values)
        draft.group = draft.group or group
        if group not in ("", draft.group):
            self._problems.warn(row.place, "this pair had another group before, which is kept")
        draft.mask = draft.mask or images.mask(row.values.get("mask"))
        self._changed.add(key, row.place, row.values.get("changed"))

        cells = row.values.get("caption", ())
        captions = [c for cell in cells for item in self._cells.read(cell) if (c := _checked(item))]
        if self._captioned and cells and not captions:
            captions = [""]  # kept, so that `inspect` counts it
        draft.captions += captions
        if not is_by_a_model(row, header):
            draft.by_people += captions
        self._facts.add(key, row)

    def _facts_by_id(self, header: Header) -> Facts:
        captions = [header.names[index] for index in header.found.get("caption", ())]
        return {
            column: {
                self._drafts[key].id or self._drafts[key].name: own for key, own in by_key.items()
            }
            for column, by_key in self._facts.phrases(captions).items()
        }

    def _check_ids_and_splits(self) -> None:
        has_splits = any(draft.split for draft in self._drafts.values())
        owners: dict[str, _Draft] = {}
        for draft in self._drafts.values():
            owner = owners.setdefault(draft.id or draft.name, draft)
            if (owner.before, owner.after) != (draft.before, draft.after):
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
        for draft in self._drafts.values():
            for image in (draft.before, draft.after):
                if not os.path.lexists(image):
                    self._problems.add(draft.place, f"there is no image {printable(image)}")


def pairs_header(
    captioned: bool, ignored: tuple[str, ...], columns: str, has_folders: bool
) -> Header:
    chosen = parse_columns(columns, list(_COLUMNS))
    if twice := [column for column, names in chosen.items() if names[1:] and column != "caption"]:
        raise SettingsError(f"--columns names {twice[0]} twice; only captions can have several.")
    # A column of names that the user chose displaces any that looks like before or after.
    images = ("image",) if "image" in chosen else SIDES
    needed = (*images, "caption") if captioned else images
    unread = (*ignored, *(SIDES if "image" in chosen else ()))
    stand_ins: dict[str, tuple[str, ...]] = {"image": SIDES}
    stand_ins |= {"mask": ()}  # never needed, so a second one stops nothing
    stand_ins |= {"changed": ("caption",)}  # enough to train a detector
    stand_ins |= {"id": SIDES} if has_folders else {}
    stand_ins |= {} if captioned else {"split": (), "caption": ()}  # not needed, so never in doubt
    return Header(
        required={column: _COLUMNS[column] for column in needed},
        optional={c: names for c, names in _COLUMNS.items() if c not in (*needed, *unread)},
        chosen={c: names for c, names in chosen.items() if c not in unread},
        stand_ins=stand_ins,
        prose=["caption"],
        checked=["changed", "split"] if captioned else [],
        numbered=["caption"],
    )


def _group(values: Mapping[str, Any]) -> str:
    """A `scene` that is an object describes the scene, and names no group."""
    group = values.get("group")
    return "" if isinstance(group, bool | list | dict) else as_text(group, "group", 10**6).strip()


def _checked(item: Any) -> str | Words:
    """A caption on one line, or its words."""
    if isinstance(item, Words):
        return Words(filter(None, (str(_checked(word)) for word in item)))
    (caption,) = as_captions(item)
    if "\n" in caption and _ROW_IN_CAPTION.search(caption):
        raise ValueError('the caption runs on into the next row; close its quotation mark (")')
    return " ".join(unicodedata.normalize("NFC", caption).split())
