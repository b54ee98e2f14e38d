"""A job's table, which grows row by row and never loses what a person wrote into it."""

import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from diffjax import atomic
from diffjax.errors import RunError
from diffjax.workflows.jobs.journal import Journal

logger = logging.getLogger(__name__)


class TableFile:
    """Writes over an earlier attempt. Its other results are saved before they are replaced."""

    def __init__(self, path: Path, file: BinaryIO, journal: Journal):
        self._path, self._file, self._journal = path, file, journal
        self._is_caught_up = False
        file.seek(0)
        # An earlier release noted no lines, and promised a copy in place of a refusal.
        self._is_ours = journal.is_of_earlier_release or self._holds_only_noted_lines()
        file.seek(0)

    def write(self, lines: Sequence[bytes]) -> None:
        start, content = self._file.tell(), b"".join(lines)
        if not self._is_caught_up and (earlier := self._file.read(len(content))) != content:
            self._cut(start, is_loss=not content.startswith(earlier))
        self._journal.note_lines(start, lines)
        if self._is_caught_up:
            try:
                self._file.write(content)
                self._file.flush()
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self._path)) from error

    def finish(self) -> None:
        end = self._file.tell()
        self._cut(end, is_loss=bool(self._file.read(1)))

    def _holds_only_noted_lines(self) -> bool:
        is_known = False
        for line in self._journal.written():
            is_known = True
            if not line.startswith(self._file.read(len(line))):
                raise edited(self._path)
        if is_known and self._file.read(1):
            raise edited(self._path)
        return is_known

    def _cut(self, end: int, is_loss: bool) -> None:
        if is_loss and not self._is_ours:
            raise foreign(self._path)
        if is_loss:
            path = self._path
            names = (path.with_stem(f"{path.stem}.earlier-{n}") for n in itertools.count(1))
            copy = next(name for name in names if not name.exists())
            atomic.copy(path, copy)
            logger.warning("%s held other results, which are now in %s.", path, copy)
        self._file.seek(end)
        self._file.truncate()
        self._journal.forget_lines(end)
        self._is_caught_up = True


def edited(path: Path) -> RunError:
    return RunError(
        f"{path} was edited after the job wrote it, and is left as it is. Rename it to keep your "
        "edits; the same command then writes a new one from what it remembers."
    )


def foreign(path: Path) -> RunError:
    return RunError(
        f"{path} exists and holds no job's results, or ones that may have been edited. Rename it, "
        "or name another file."
    )
