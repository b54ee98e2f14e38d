"""The output table on disk, which pages and spreadsheets edit side by side."""

import codecs
import contextlib
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from diffjax import atomic
from diffjax.datasets.image_columns import SIDES
from diffjax.errors import DataError, DiffjaxError, RunError
from diffjax.files.locks import sole_writer
from diffjax.files.problems import some
from diffjax.files.text import code_page_of, detected_encoding
from diffjax.server.review.history import Edit, edits_after, recording
from diffjax.server.review.label import Label, merged
from diffjax.server.review.listing import Listing, joined, output_listing, table_listing
from diffjax.server.review.relocation import relocate
from diffjax.server.review.sheet import Sheet, review_folder
from diffjax.server.review.table_paths import TablePaths
from diffjax.server.review.wordings import wording_notes

_SECONDS_TO_SETTLE = 0.15


class Conflict(DiffjaxError):
    """The pair is no longer as the page last saw it."""


class Store:
    """Use it inside `opened`. A pair of the `folders` gets a row when it is labelled or skipped."""

    def __init__(self, output: Path, folders: Listing | None = None):
        self.output, self._folders = output.absolute(), folders or Listing([], [])
        self.folder = review_folder(self.output)
        self.notes = list(self._folders.notes)
        self._table_notes: list[str] = []  # which hold only until it is read again
        self.problem = ""  # why the file cannot be read at present
        self.revision = 0
        self._history = self.folder / "edits.jsonl"
        self._lock = threading.RLock()
        self._stamp: tuple[int, ...] | None = None
        self._needs_copy, self._code_page = False, ""

    @contextlib.contextmanager
    def opened(self, table: Path | None = None, **layout: str) -> Iterator["Store"]:
        """The pairs of another `table` are copied in, unless they are there already."""
        with sole_writer(self.output):
            self.folder.mkdir(parents=True, exist_ok=True)
            if self._history.exists() and not self.output.exists():  # to start afresh
                self._history.rename(self._earlier("edits.jsonl"))
            if table:
                self._copy_in(table, layout)
            else:
                self._load()
            self.notes += wording_notes(self._sheet)
            yield self

    @contextlib.contextmanager
    def current(self) -> Iterator[Sheet]:
        """The sheet to oneself, after reading what another program has saved."""
        with self._lock:
            if _stamp(self.output) not in (self._stamp, None):
                self._reload()
            yield self._sheet

    def save(self, pair: str, seen: Label, label: Label) -> None:
        """Returns when the edit is on disk. Raises Conflict unless the pair is still as `seen`."""
        with self.current() as sheet:
            if self.problem:
                raise DataError(self.problem)
            entry = sheet.entries[pair]
            if entry.label != seen:
                raise Conflict("This pair was changed in another tab or program.")
            try:
                with sheet.undoing_on_failure(entry):
                    sheet.put(entry, label, moment := _now())
                    with recording(self._history, Edit(moment, pair, seen, entry.label)):
                        self._write()
            except OSError as error:
                raise RunError(
                    f"Cannot write {self.output.name}: {error.strerror or error}. If a spreadsheet "
                    "has locked it, close that; if the disk is full, make room."
                ) from error

    def _reload(self) -> None:
        stamp = None
        while stamp != (stamp := _stamp(self.output)):  # Half a file would look like a stale one.
            time.sleep(_SECONDS_TO_SETTLE)
        try:
            self._load()
        except (DiffjaxError, OSError) as error:
            self.problem = f"Nothing can be saved until the table is mended. {error}"

    def _copy_in(self, table: Path, layout: dict[str, str]) -> None:
        """Each pair only once, so that a row that the user deletes stays deleted."""
        record = self.folder / "copied.txt"  # the table's version, then the ids of those pairs
        version = ascii((table.resolve(), _stamp(table), layout))
        is_begun = self.output.exists() and record.exists()
        earlier, *copied = record.read_text().split("\n") if is_begun else [""]
        if earlier == version and copied:
            return self._load()
        paths = TablePaths(self.output.parent)
        other = table_listing(table, paths, **layout)
        relocate(other, self.output, paths)
        ids = [paths.pair_id(task.images) if task.images else "" for task in other.tasks]
        known = set(ids if earlier == version else copied)  # 758577a recorded only the version
        other.tasks = [
            task for task, pair in zip(other.tasks, ids, strict=True) if pair not in known
        ]
        self._load(other)
        self._write()
        atomic.write_text(record, "\n".join([version, *sorted(known.union(ids))]))

    def _load(self, other: Listing | None = None) -> None:
        self._stamp, self._needs_copy = _stamp(self.output), True
        paths = TablePaths(self.output.parent)
        table = (
            output_listing(self.output, paths) if self._stamp else other or Listing([*SIDES], [])
        )
        self._code_page = code_page_of(self.output) if self._stamp else ""
        notes, moved = table.notes, relocate(table, self.output, paths)
        if other and other is not table:
            table = joined(table, other, paths)
        self._sheet = Sheet(table, self._folders, self.output, paths)
        self.problem, self.revision = "", self.revision + 1
        others = [note for note in self.notes if note not in self._table_notes]
        self.notes, self._table_notes = others + notes, notes
        if self._restore_overwritten_edits(moved) or moved:
            with contextlib.suppress(OSError, DataError):  # The next edit tries again.
                self._write()

    def _restore_overwritten_edits(self, moved: dict[str, str]) -> bool:
        sheet, restored = self._sheet, []
        for edit in edits_after(self._history, sheet.times()):
            entry = sheet.entries.get(moved.get(edit.pair, edit.pair))
            # A later edit can be in another history: a colleague's, or that of a link to the table.
            if not entry or entry.time > edit.time:
                continue
            if (label := merged(edit.before, edit.after, entry.label)) != entry.label:
                sheet.put(entry, label, edit.time)
                restored.append(sheet.name_of(entry))
        if restored:
            start = f"Another program saved {self.output.name} without the latest edits"
            self.notes = [note for note in self.notes if not note.startswith(start)]
            self.notes.append(
                f"{start} from this page. Its changes are kept, and those of {some(restored)} are "
                "restored."
            )
        return bool(restored)

    def _write(self) -> None:
        target, content = self.output.resolve(), self._encoded(self._sheet.text())
        if self._needs_copy and target.exists():  # Writing drops what is no row, such as a title.
            atomic.copy(target, self._earlier(self.output.name))
        self._needs_copy = False
        atomic.write_bytes(target, content)
        self._stamp, self.revision = _stamp(self.output), self.revision + 1

    def _encoded(self, text: str) -> bytes:
        """A code page is a guess. Only by keeping it do the user's bytes stay, if it is wrong."""
        if not self._code_page:
            content = text.encode(errors="replace")
            # Without that mark, Excel takes UTF-8 for the system's own encoding.
            return content if content.isascii() else codecs.BOM_UTF8 + content
        content = text.encode(self._code_page, "replace")
        if content.decode(detected_encoding(content), "replace") != text:
            raise DataError(
                f"Not saved: {self.output.name} seems to be in {self._code_page}, and some letters "
                "would come back wrong. Save it as CSV in UTF-8 from a spreadsheet or an editor."
            )
        return content

    def _earlier(self, name: str) -> Path:
        (self.folder / "earlier").mkdir(parents=True, exist_ok=True)
        return self.folder / "earlier" / f"{_now().replace(':', '')}-{name}"


def _stamp(file: Path) -> tuple[int, ...] | None:
    try:
        facts = file.stat()
    except FileNotFoundError:  # Spreadsheets move the old file away before the new one is there.
        return None
    return facts.st_mtime_ns, facts.st_size, facts.st_ino


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
