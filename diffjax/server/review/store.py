"""The output table on disk, which pages and spreadsheets edit side by side."""

import codecs
import contextlib
import shutil
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from diffjax import atomic
from diffjax.datasets.image_columns import SIDES
from diffjax.errors import DataError, DiffjaxError, RunError
from diffjax.files.problems import some
from diffjax.server.review.history import Edit, append_edit, edits_after
from diffjax.server.review.label import Label, merged
from diffjax.server.review.listing import Listing, joined, output_listing, table_listing
from diffjax.server.review.sheet import Sheet
from diffjax.server.review.table_paths import TablePaths

_SECONDS_TO_SETTLE = 0.15


class Conflict(DiffjaxError):
    """The pair is no longer as the page last saw it."""


class Store:
    """Use it inside `opened`. A pair of the `folders` gets a row when it is labelled or skipped."""

    def __init__(self, output: Path, folders: Listing | None = None):
        self.output, self._folders = output.absolute(), folders or Listing([], [])
        self.folder = self.output.with_suffix(".review")
        self.notes = list(self._folders.notes)
        self.problem = ""  # why the file cannot be read at present
        self.revision = 0
        self._history = self.folder / "edits.jsonl"
        self._lock = threading.RLock()
        self._stamp: tuple[int, ...] | None = None
        self._is_ours = False

    @contextlib.contextmanager
    def opened(self, table: Path | None = None, **layout: str) -> Iterator["Store"]:
        """The pairs of another `table` are copied in, unless they are there already."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / "lock", timeout=0):
                if self._history.exists() and not self.output.exists():  # to start afresh
                    self._history.rename(self._earlier("edits.jsonl"))
                if table:
                    self._copy_in(table, layout)
                else:
                    self._load()
                yield self
        except Timeout:
            raise RunError(
                f"Another `diffjax review` is writing {self.output}. Use its page, or stop it."
            ) from None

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
            sheet.put(entry, label, moment := _now())
            try:
                self._write()
            except OSError as error:
                sheet.put(entry, seen, "")
                raise RunError(
                    f"Cannot write {self.output.name}: {error.strerror or error}. If a spreadsheet "
                    "has locked it, close that."
                ) from error
            append_edit(self._history, Edit(moment, pair, seen, entry.label))

    def _reload(self) -> None:
        stamp = None
        while stamp != (stamp := _stamp(self.output)):  # Half a file would look like a stale one.
            time.sleep(_SECONDS_TO_SETTLE)
        try:
            self._load()
        except (DiffjaxError, OSError) as error:
            self.problem = f"Nothing can be saved until the table is mended. {error}"

    def _copy_in(self, table: Path, layout: dict[str, str]) -> None:
        """Only once for each version of it, so that a row that the user deletes stays deleted."""
        record = self.folder / "copied.txt"
        version = ascii((table.resolve(), _stamp(table), layout))
        if self.output.exists() and record.exists() and record.read_text() == version:
            return self._load()
        self._load(table_listing(table, TablePaths(self.output.parent), **layout))
        self._write()
        atomic.write_text(record, version)

    def _load(self, other: Listing | None = None) -> None:
        self._stamp, self._is_ours = _stamp(self.output), False
        paths = TablePaths(self.output.parent)
        table = (
            output_listing(self.output, paths) if self._stamp else other or Listing([*SIDES], [])
        )
        notes = table.notes
        if other and other is not table:
            table = joined(table, other, paths)
        self._sheet = Sheet(table, self._folders, self.output, paths)
        self.problem, self.revision = "", self.revision + 1
        self.notes += [note for note in notes if note not in self.notes]
        self._restore_overwritten_edits()

    def _restore_overwritten_edits(self) -> None:
        sheet, restored = self._sheet, []
        for edit in edits_after(self._history, sheet.times()):
            entry = sheet.entries.get(edit.pair)
            if entry and (label := merged(edit.before, edit.after, entry.label)) != entry.label:
                sheet.put(entry, label, edit.time)
                restored.append(sheet.name_of(entry))
        if restored:
            try:
                self._write()
            except OSError:  # It is still locked; they go in with the next edit.
                self._is_ours = False
            self.notes.append(
                f"Another program saved {self.output.name} without the latest edits from this "
                f"page. Its changes are kept, and those of {some(restored)} are restored."
            )

    def _write(self) -> None:
        target, content = self.output.resolve(), self._sheet.text().encode(errors="replace")
        # Without that mark, Excel takes UTF-8 for the system's own encoding.
        content = content if content.isascii() else codecs.BOM_UTF8 + content
        if exists := target.exists():
            mode = target.stat().st_mode
            if not self._is_ours:  # Writing drops what is no row, such as a title.
                shutil.copyfile(target, self._earlier(self.output.name))
        atomic.write_bytes(target, content)
        self._stamp, self._is_ours, self.revision = _stamp(self.output), True, self.revision + 1
        if exists:
            with contextlib.suppress(OSError):  # Some shared disks have no modes.
                target.chmod(mode)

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
