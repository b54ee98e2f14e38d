"""Running a job into its files: past bad rows, and on after a kill."""

import contextlib
import hashlib
import importlib.util
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from diffjax import atomic
from diffjax.datasets.kept_images import KeptImages
from diffjax.datasets.tasks import Task
from diffjax.errors import DataError
from diffjax.files.locks import sole_writer
from diffjax.images import INSTALL_MAPS, image_key
from diffjax.images.ground import located_pair
from diffjax.images.pair import ImagePair
from diffjax.pipeline import Request
from diffjax.records import Result
from diffjax.reports.answers import AnswerTable, output_kind
from diffjax.reports.geojson import geojson_of
from diffjax.reports.geopackage import geopackage_of
from diffjax.reports.pairs_page import PairsPage
from diffjax.reports.polygons import Layer
from diffjax.reports.score_map import write_score_map
from diffjax.reports.summary_page import SummaryPage
from diffjax.workflows.jobs.journal import Journal, TileMemory, journal_of
from diffjax.workflows.jobs.table import TableFile, edited, foreign
from diffjax.workflows.jobs.work import Work

Row = tuple[Task, Result | DataError]

_SIGNATURE, _HEAD = b"Written by diffjax", 2**16
_PAGES: dict[str, type[PairsPage | SummaryPage]] = {"page": PairsPage, "summary": SummaryPage}
_FORMAT = 5  # of the remembered results


def values_of_row(result: Result | DataError) -> dict[str, Any]:
    return {"error": str(result)} if isinstance(result, DataError) else result.to_dict()


def rows_of(work: Work, tasks: Sequence[Task], journal: Journal | None = None) -> Iterator[Row]:
    job, size = work.identity() if journal else "", work.rows_at_once
    with tqdm(total=len(tasks), unit="row", disable=None if tasks[1:] else True) as bar:
        for first in range(0, len(tasks), size):
            batch = tasks[first : first + size]
            pairs = list(dict.fromkeys(_request(task) for task in batch if task.images))
            if journal:
                found = _remembered(work, pairs, job, journal)
            else:
                found = dict(zip(pairs, work.pipeline.results(pairs), strict=True))
            for task in batch:
                result = found.get(_request(task)) or DataError(task.error)
                yield task, result if isinstance(result, DataError) else work.finish(result)
            bar.update(len(batch))


def _request(task: Task) -> Request:
    return Request(task.images[0], task.images[1], task.ignore) if task.images else Request("", "")


def _remembered(
    work: Work, pairs: list[Request], job: str, journal: Journal
) -> dict[Request, Result | DataError]:
    """Errors are not remembered, so the same command tries those rows again."""
    keys = {pair: _key(job, pair) for pair in pairs}
    known: dict[Request, Result | DataError] = {
        pair: result for pair, key in keys.items() if (result := journal.get(key))
    }
    missing = [pair for pair in pairs if pair not in known]
    fresh = work.pipeline.results(missing, lambda pair: TileMemory(journal, keys[pair]))
    for pair, found in zip(missing, fresh, strict=True):
        known[pair] = found
        if not isinstance(found, DataError):
            journal.put(keys[pair], found)
    return known


def _key(job: str, pair: Request) -> bytes:
    """Changes with the model, with the files' content, and with what is ignored."""
    inputs = []
    for given in (pair.before, pair.after, *pair.ignore):
        with contextlib.suppress(DataError):  # Reading it will say what is wrong.
            inputs.append(image_key(Path(given)) if isinstance(given, str) else given)
    return hashlib.sha256(ascii((_FORMAT, job, inputs)).encode()).digest()


def write_job(
    work: Work, tasks: Sequence[Task], output: Path | None, score_map: Path | None = None
) -> Iterator[Row]:
    """The files are whole once the last row has been taken. A `score_map` is of one pair."""
    kind = output and output_kind(output)
    if kind == "polygons" or score_map:
        tasks = [_of_maps(work, task) for task in tasks]
        if not any(task.images for task in tasks):
            raise DataError(tasks[0].error)
    if output and output.suffix.lower() == ".gpkg" and not importlib.util.find_spec("pyogrio"):
        raise DataError(f"To write a GeoPackage, {INSTALL_MAPS}.")
    files = [path for path in (output, score_map) if path]
    with contextlib.ExitStack() as stack:
        for path in files:
            stack.enter_context(sole_writer(path))
        if score_map:
            _require_ours(score_map, None)
        journal = stack.enter_context(journal_of(files[0]))
        rows = rows_of(work, tasks, journal)
        if score_map:
            rows = _into_score_map(work, rows, score_map)
        if output and kind == "table":
            rows = _into_table(work, tasks, rows, output, journal)
        elif output:
            _require_ours(output, journal if kind == "polygons" else None)
            into = _into_polygons if kind == "polygons" else _into_page
            rows = into(work, rows, output, journal)
        yield from rows


def _located(work: Work, task: Task) -> ImagePair:
    before, after = task.images
    return located_pair(before, after, work.pipeline.model.spec.levels)


def _of_maps(work: Work, task: Task) -> Task:
    try:
        if task.images:
            _located(work, task)
    except DataError as error:
        return task._replace(images=(), error=str(error))
    return task


def _require_ours(path: Path, journal: Journal | None) -> None:
    """Of a file that is replaced whole. A `journal` knows whether a person has worked on it."""
    if not (path.exists() and path.stat().st_size):
        return
    noted = list(journal.written()) if journal else []
    with path.open("rb") as file:
        if noted and hashlib.file_digest(file, "sha256").digest() not in noted:
            raise edited(path)
        if not noted and _SIGNATURE not in file.read(_HEAD):
            raise foreign(path)


def _into_table(
    work: Work, tasks: Sequence[Task], rows: Iterator[Row], path: Path, journal: Journal
) -> Iterator[Row]:
    own_names = list(dict.fromkeys(name for task in tasks for name in (*task.cells, *task.files)))
    table, folder = AnswerTable(path, own_names, work.fields), path.parent.resolve()
    images = KeptImages(path)

    def line_of(task: Task, result: Result | DataError) -> bytes:
        kept = task._replace(files={name: images.kept(file) for name, file in task.files.items()})
        return table.line(kept.cells_from(folder), values_of_row(result))

    with path.open("a+b") as opened:
        file = TableFile(path, opened, journal)
        file.write(table.header())
        while batch := list(itertools.islice(rows, work.rows_at_once)):
            file.write([line_of(task, result) for task, result in batch])
            yield from batch
        file.finish()


def _into_polygons(work: Work, rows: Iterable[Row], path: Path, journal: Journal) -> Iterator[Row]:
    layer, folder, systems = Layer(), path.parent.resolve(), []
    for task, result in rows:
        if isinstance(result, DataError):
            layer.add_error(result, task.cells_from(folder))
        elif grid := _located(work, task).ground:
            layer.add(result, grid, task.cells_from(folder))
            systems += [grid.crs] * (grid.crs not in systems)
        yield task, result
    is_package = path.suffix.lower() == ".gpkg"
    content = geopackage_of(layer.features, systems) if is_package else geojson_of(layer.features)
    # Beside the digests of earlier files, one of which a kill may leave in place.
    journal.note_lines(sum(map(len, journal.written())), [hashlib.sha256(content).digest()])
    atomic.write_bytes(path.resolve(), content)


def _into_page(work: Work, rows: Iterable[Row], path: Path, journal: Journal) -> Iterator[Row]:
    page = _PAGES[output_kind(path)]()
    for task, result in rows:
        page.add(task, result)
        yield task, result
    journal.commit()

    def told(task: Task, result: Result) -> Result:
        from diffjax.inference.untrained import described  # which a bare gate need not import

        return described(work.pipeline, _request(task), result)

    _write_page(path, page.render(told, work.pipeline.model.read))


def withdraw_page(path: Path) -> None:
    """Before anything can fail, since the page of an earlier job would pass for this one's."""
    if output_kind(path) in _PAGES and path.exists():
        with sole_writer(path):
            _require_ours(path, None)
            _write_page(path, _PAGES[output_kind(path)].unfinished("The job has not finished"))


def _write_page(path: Path, text: str) -> None:
    atomic.write_bytes(path.resolve(), text.encode("utf-8", "backslashreplace"))


def _into_score_map(work: Work, rows: Iterable[Row], path: Path) -> Iterator[Row]:
    for task, result in rows:
        if not isinstance(result, DataError):
            write_score_map(path.resolve(), _located(work, task), result.regions or ())
        yield task, result
