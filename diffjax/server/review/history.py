"""The page's edits in order, from which those that a stale copy of the table lacks are restored."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from diffjax.server.review.label import Label


class Edit(NamedTuple):
    time: str  # which the pair's rows bear too
    pair: str
    before: Label
    after: Label


@contextmanager
def recording(path: Path, edit: Edit) -> Iterator[None]:
    """Before the table is written, and taken back if that fails.

    If the table had an edit that the history lacks, the edit before it would be restored over it.
    """
    values = edit._asdict() | {"before": asdict(edit.before), "after": asdict(edit.after)}
    path.touch()
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            # The line end comes first, so that a line that a kill has torn spoils no other.
            file.write(b"\n" + json.dumps(values, ensure_ascii=False).encode())
            file.flush()
            os.fsync(file.fileno())
        yield
    except Exception:
        os.truncate(path, size)
        raise


def edits_after(path: Path, times: Collection[str]) -> list[Edit]:
    """Those after the last that a table with these times has seen, as one edit a pair."""
    unseen: dict[str, Edit] = {}
    for line in reversed(path.read_bytes().splitlines() if path.exists() else []):
        try:
            values = json.loads(line)
        except ValueError:
            continue
        if values["time"] in times:
            break
        before, after = (Label.from_values(values[side]) for side in ("before", "after"))
        edit = unseen.get(values["pair"], Edit(values["time"], values["pair"], before, after))
        unseen[edit.pair] = edit._replace(before=before)
    return list(reversed(unseen.values()))
