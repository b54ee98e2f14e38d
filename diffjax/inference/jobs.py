"""Captioning many pairs into a file: row by row, past bad rows, and on after a kill."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from diffjax.datasets.jobs import Task
from diffjax.devices import usable_devices
from diffjax.errors import DataError, RunError
from diffjax.features.pair_batches import pairs_at_once
from diffjax.features.scenes import Framing, Scene
from diffjax.inference.captioner import Captioner
from diffjax.inference.job_output import Journal, Output, journal_of
from diffjax.reports.answers import FIELDS, LATER_FIELDS, AnswerTable, caption_values

Result = dict[str, Any]

_READERS = 4  # each holds two whole photographs
_LONGEST_FIRST_LINE = 2**24


def results_of(captioner: Captioner, framing: Framing, pairs: Sequence[Any]) -> Iterator[Result]:
    """Each pair's values, or its `error`. Neither depends on the pairs around it."""

    def scene(pair: Any) -> Scene | DataError:
        try:
            return framing.scene(pair)
        except DataError as error:
            return error

    size = _rows_at_once(framing)
    with ThreadPoolExecutor(_READERS) as pool:
        for first in range(0, len(pairs), size):
            scenes = list(pool.map(scene, pairs[first : first + size]))
            sound = [each for each in scenes if isinstance(each, Scene)]
            captions = captioner.caption_scenes(sound, tiled=bool(framing.tile), always_full=True)
            for each in scenes:
                yield (
                    caption_values(next(captions))
                    if isinstance(each, Scene)
                    else {"error": str(each)}
                )


def _rows_at_once(framing: Framing) -> int:
    return 1 if framing.tile else pairs_at_once(framing.spec) * len(usable_devices())


def write_job(captioner: Captioner, framing: Framing, tasks: Sequence[Task], path: Path) -> int:
    """Returns how many rows have an error."""
    asked = ["aligned"] * framing.align + ["tiles"] * bool(framing.tile)
    own_names = list(dict.fromkeys(name for task in tasks for name in task.cells))
    table = AnswerTable(path, own_names, [*FIELDS, *asked, "error", *LATER_FIELDS])
    job = repr((captioner.identity(), framing.align, framing.tile))
    path.parent.mkdir(parents=True, exist_ok=True)
    _refuse_to_replace_other_work(path, table.header())
    failed, size = 0, _rows_at_once(framing)
    with (
        journal_of(path) as journal,
        path.open("a+b") as file,
        tqdm(total=len(tasks), unit="row", disable=None) as bar,
    ):
        output = Output(path, file)
        output.write(table.header())
        for first in range(0, len(tasks), size):
            batch = tasks[first : first + size]
            results = _remembered(captioner, framing, batch, job, journal)
            output.write(b"".join(map(table.line, (task.cells for task in batch), results)))
            failed += sum("error" in result for result in results)
            bar.update(len(batch))
        output.finish()
    return failed


def _remembered(
    captioner: Captioner, framing: Framing, tasks: Sequence[Task], job: str, journal: Journal
) -> list[Result]:
    """Errors are not remembered, so the same command tries those rows again."""
    keys = {task.images: _key(job, task.images) for task in tasks if task.images}
    known = {images: result for images, key in keys.items() if (result := journal.get(key))}
    missing = [images for images in keys if images not in known]
    fresh = dict(zip(missing, results_of(captioner, framing, missing), strict=True))
    journal.put({keys[images]: result for images, result in fresh.items() if "error" not in result})
    known |= fresh
    return [known.get(task.images, {"error": task.error}) for task in tasks]


def _key(job: str, images: Sequence[str]) -> bytes:
    """Changes with the model, and when an image is replaced."""
    stamps = []
    for image in map(Path, images):
        with contextlib.suppress(OSError):  # Reading it will say what is wrong.
            facts = image.stat()
            stamps.append((os.fspath(image.absolute()), facts.st_size, facts.st_mtime_ns))
    return hashlib.sha256(ascii((job, stamps)).encode()).digest()


def _refuse_to_replace_other_work(path: Path, header: bytes) -> None:
    if path.exists():
        with path.open("rb") as file:
            line = file.readline(_LONGEST_FIRST_LINE)
        is_cut_short = header.startswith(line) or (
            line[:2] in b'{"' and not header and b"\n" not in line
        )
        if not (is_cut_short or all(field.encode() in line for field in FIELDS)):
            raise RunError(f"{path} exists and holds no job's results; choose another --output.")
