"""The table in memory: the user's rows as they are, gathered into pairs with their labels."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from diffjax.datasets.image_columns import SIDES
from diffjax.errors import DataError
from diffjax.files.captions.cells import CaptionCells
from diffjax.files.captions.changed_column import ChangedColumn
from diffjax.files.delimited import format_csv
from diffjax.files.problems import Problems, printable
from diffjax.server.review.label import SKIPPED, Label, Origin, Sentence, tidy_caption
from diffjax.server.review.listing import MODEL_CAPTION, STATUS, TIME, Listing, roles_of
from diffjax.server.review.table_paths import TablePaths

_ORIGINS: dict[str, Origin] = {"written": "written", "accepted": "accepted"}
_BLANK = Label()


def review_folder(output: Path) -> Path:
    return output.with_suffix(".review")


@dataclass(slots=True, eq=False)
class Row:
    cells: dict[str, str]
    line: str = ""  # as CSV, kept because every edit writes all rows


@dataclass(slots=True, eq=False)
class Entry:
    """A pair. Without rows, it is only in the folders so far."""

    id: str
    images: tuple[str, ...]
    rows: list[Row] = field(default_factory=list)
    label: Label = _BLANK

    @property
    def cells(self) -> dict[str, str]:
        return self.rows[0].cells if self.rows else {}

    @property
    def time(self) -> str:
        """Of its last edit on a page."""
        return self.cells.get(TIME, "")


class Sheet:
    """`folders` add the pairs that `table` lacks. Raises DataError."""

    def __init__(self, table: Listing, folders: Listing, output: Path, paths: TablePaths):
        self._output, self._paths, self.folder = output, paths, review_folder(output)
        self._name_columns(table)
        self.entries: dict[str, Entry] = {}
        self._rows = [Row(dict(task.cells)) for task in table.tasks]
        for task in folders.tasks:
            self._entry(task.images)
        for task, row in zip(table.tasks, self._rows, strict=True):
            if task.images:
                self._entry(task.images).rows.append(row)
        self._read_labels()
        self._root = _common_folder(entry.images[1] for entry in self.entries.values())

    def name_of(self, entry: Entry) -> str:
        named = self._cell(entry.cells, "id") or entry.images[1].removeprefix(self._root)
        return printable(named)

    def own_cells(self, entry: Entry) -> dict[str, str]:
        return {k: cell for k, cell in entry.cells.items() if cell and k not in self._ours}

    def offered(self, entry: Entry) -> list[str]:
        """The caption that a job wrote for it, which nobody has reviewed."""
        return list(filter(None, [tidy_caption(entry.cells.get(MODEL_CAPTION, ""))]))

    def times(self) -> set[str]:
        return {row.cells.get(TIME, "") for row in self._rows}

    @contextmanager
    def undoing_on_failure(self, entry: Entry) -> Iterator[None]:
        rows, own, label = list(self._rows), list(entry.rows), entry.label
        cells = [dict(row.cells) for row in own]
        try:
            yield
        except Exception:
            self._rows, entry.rows, entry.label = rows, own, label
            for row, earlier in zip(own, cells, strict=True):
                row.cells, row.line = earlier, ""
            raise

    def put(self, entry: Entry, label: Label, time: str) -> None:
        """A caption that stays keeps its cell, and each new one gets a row of its own."""
        if not entry.rows:
            self._add_row(entry, self._first_cells(entry))
        kept: set[str] = set()
        for row in entry.rows:
            for name in self._roles["caption"]:
                if set(texts := self._texts(row.cells.get(name, ""))) <= set(label.texts):
                    kept.update(texts)
                else:
                    row.cells[name] = ""
        free = [row for row in entry.rows if not self._captions(row)]
        for caption in (caption for caption in label.captions if caption.text not in kept):
            blank = dict.fromkeys(self._roles["caption"], "")
            row = free.pop(0) if free else self._add_row(entry, entry.cells | blank)
            row.cells |= {self._roles["caption"][0]: caption.text, STATUS: caption.origin}
        for row in free:
            row.cells[STATUS] = SKIPPED if label.skipped else ""
        changed = label.changed if self._has_changed_column else None
        for row in entry.rows:
            if changed != entry.label.changed:
                row.cells[self._roles["changed"][0]] = "" if changed is None else str(int(changed))
            row.cells[TIME], row.line = time, ""
        for row in free:
            if self._holds_nothing(entry, row):
                entry.rows.remove(row)
                self._rows.remove(row)
        entry.label = self._label(entry, changed)

    def text(self) -> str:
        for row in self._rows:
            if not row.line:
                row.line = format_csv([row.cells.get(n, "") for n in self._names], (), is_own=True)
        return format_csv(self._names, (), is_own=True) + "".join([row.line for row in self._rows])

    def labelled_text(self, folder: Path) -> str:
        """The captioned rows as a table in another folder, with the ids that decide the splits."""
        paths, id_name = TablePaths(folder), self._roles.get("id", ["id"])[0]
        names = list(dict.fromkeys([*self._names, id_name]))
        rows = []
        for entry in self.entries.values():
            for row in filter(self._captions, entry.rows):
                cells = row.cells | dict(
                    zip(self._sides, map(paths.written, entry.images), strict=True)
                )
                usual_id = "|".join(entry.cells[name] for name in self._sides)
                cells[id_name] = self._cell(entry.cells, "id") or usual_id
                if mask := self._cell(cells, "mask"):
                    cells[self._roles["mask"][0]] = paths.written(str(self._output.parent / mask))
                rows.append([cells.get(name, "") for name in names])
        return format_csv(names, rows)

    def _name_columns(self, table: Listing) -> None:
        roles = roles_of(table.names)
        missing = [role for role in ("caption", "changed") if role not in roles]
        self._names = list(dict.fromkeys([*table.names, *missing, STATUS, TIME]))
        self._roles = roles_of(self._names)
        self._sides = [self._roles[side][0] for side in SIDES]
        self._ours = {*self._sides, *self._roles["caption"], STATUS, TIME, MODEL_CAPTION}

    def _entry(self, images: tuple[str, ...]) -> Entry:
        pair_id = self._paths.pair_id(images)
        if pair_id not in self.entries:
            self.entries[pair_id] = Entry(pair_id, images)
        return self.entries[pair_id]

    def _read_labels(self) -> None:
        problems, self._reader = Problems(self._output), CaptionCells()
        changed = ChangedColumn(problems)
        written = [entry for entry in self.entries.values() if entry.rows]
        for entry in written:
            for row in entry.rows:
                changed.add(entry.id, "", self._cell(row.cells, "changed"))
                for cell in filter(None, map(row.cells.get, self._roles["caption"])):
                    try:
                        self._reader.read(cell)
                    except ValueError as error:
                        raise DataError(f"{printable(entry.images[1])}: {error}") from None
        self._reader.settle()
        changes = {key: change.type == "change" for key, change in changed.changes().items()}
        # Free text under that name is the user's own, and training ignores it too.
        self._has_changed_column = not problems.doubts
        if self._has_changed_column:
            self._ours.update(self._roles["changed"])
        for entry in written:
            entry.label = self._label(entry, changes.get(entry.id))

    def _label(self, entry: Entry, changed: bool | None) -> Label:
        origins: dict[str, Origin] = {}
        for row in entry.rows:
            for text in self._captions(row):
                origins.setdefault(text, _ORIGINS.get(row.cells.get(STATUS, ""), ""))
        skipped = not origins and any(row.cells.get(STATUS) == SKIPPED for row in entry.rows)
        return Label(tuple(Sentence(*each) for each in origins.items()), changed, skipped)

    def _cell(self, cells: dict[str, str], role: str) -> str:
        return cells.get(self._roles[role][0], "") if role in self._roles else ""

    def _texts(self, cell: str) -> list[str]:
        texts = self._reader.texts(self._reader.read(cell))
        return [tidy for text in texts if text and (tidy := tidy_caption(str(text)))]

    def _captions(self, row: Row) -> list[str]:
        cells = (row.cells.get(name, "") for name in self._roles["caption"])
        return [text for cell in cells if cell for text in self._texts(cell)]

    def _first_cells(self, entry: Entry) -> dict[str, str]:
        cells = dict(zip(self._sides, map(self._paths.written, entry.images), strict=True))
        # Training refuses a table that gives only some pairs a split.
        if "split" in self._roles and any(self._cell(row.cells, "split") for row in self._rows):
            cells[self._roles["split"][0]] = "train"
        return cells

    def _add_row(self, entry: Entry, cells: dict[str, str]) -> Row:
        place = self._rows.index(entry.rows[-1]) + 1 if entry.rows else len(self._rows)
        self._rows.insert(place, row := Row(cells))
        entry.rows.append(row)
        return row

    def _holds_nothing(self, entry: Entry, row: Row) -> bool:
        """Whether a row without a caption can go, since another row says all that it says.

        A pair's last row stays, or nothing would show that the table has seen the latest edit.
        """

        def own(row: Row) -> Iterator[tuple[str, str]]:
            return ((k, cell) for k, cell in row.cells.items() if cell and k not in self._ours)

        return any(set(own(row)) <= set(own(other)) for other in entry.rows if other is not row)


def _common_folder(images: Iterable[str]) -> str:
    start = os.path.commonprefix(list(images))  # noqa: RUF071 (it is cut at a folder below)
    return start[: start.rfind(os.sep) + 1]
