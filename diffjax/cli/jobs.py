"""What `caption` and `changes` share: the pairs that they are given, and the files they write."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diffjax.cli.parser import Parser
from diffjax.cli.pictures import output_path
from diffjax.cli.program import print_json
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.pairs import TableLayout, read_uncaptioned, table_file
from diffjax.datasets.tasks import Task, folder_tasks, runner_tasks, table_tasks
from diffjax.errors import DataError, SettingsError
from diffjax.files.delimited import format_csv
from diffjax.files.problems import listed, printable
from diffjax.images.ignoring import areas_of
from diffjax.options import Values, options_of
from diffjax.reports.answers import OUTPUT_KINDS, output_kind
from diffjax.workflows.jobs.output import Row, rows_of, values_of_row, write_job
from diffjax.workflows.jobs.work import Work

logger = logging.getLogger(__name__)

_LISTED_ERRORS = 10


def add_job_flags(parser: Parser) -> None:
    files, many = "Files of results; the same command resumes", "A table of pairs"
    parser.add(
        "output", "", "A .csv or .jsonl table, an .html page; of maps, .geojson or .gpkg.", files
    )
    parser.add("mask_output", "", "For two maps: write the change scores to this .tif.", files)
    parser.add(
        "ignore", [], "Leave out X,Y,WIDTH,HEIGHT of the after image, or a mask; repeatable."
    )
    parser.add("data", "", "A table with the columns before and after.", many)
    parser.add_options((options_of(PairsConfig)[name] for name in TableLayout._fields), many)


@dataclass(frozen=True)
class Job:
    tasks: list[Task]
    pair: list[Path]  # the two images, if just those were given
    output: Path | None
    score_map: Path | None

    @classmethod
    def of(cls, flags: Any, names: Sequence[str], chosen: Values, is_gate: bool = False) -> "Job":
        """Takes the flags that say how to read a table out of `chosen`."""
        paths = [Path(name).expanduser() for name in names]
        is_one_folder = len(paths) == 1 and paths[0].is_dir() and not flags.data
        if len(paths) != (0 if flags.data else 2) and not is_one_folder:
            raise SettingsError(
                "Give two images or folders, BEFORE and AFTER, or --data=TABLE. See --help."
            )
        layout = {name: chosen.pop(name) for name in TableLayout._fields if name in chosen}
        table = Path(flags.data).expanduser()
        pair = [] if all(path.is_dir() for path in paths) else paths
        inputs = [table_file(table)] if flags.data else pair
        output = output_path("output", flags.output, inputs, tuple(OUTPUT_KINDS))
        score_map = output_path("mask_output", flags.mask_output, inputs, (".tif", ".tiff"))
        if score_map and not pair:
            raise SettingsError("--mask_output maps one pair; give two images.")
        if flags.data:
            tasks = table_tasks(table, **layout) if output else _distinct_pairs(table, layout)
        elif pair:
            cells = dict(zip(("before", "after"), names, strict=True))
            images = tuple(map(str, pair))
            tasks = [Task(cells, images, files=dict(zip(cells, images, strict=True)))]
        else:
            tasks = (
                runner_tasks(paths[0], is_gate)
                if is_one_folder
                else folder_tasks(paths[0], paths[1], is_gate)
            )
        ignore = areas_of(flags.ignore)
        tasks = [task._replace(ignore=(*ignore, *task.ignore)) for task in tasks]
        job = cls(tasks, pair, output, score_map)
        if flags.json and not job.prints:
            raise SettingsError("--json prints; for a file of JSON, end --output in .jsonl.")
        return job

    @property
    def images(self) -> list[Path]:
        return [Path(image) for task in self.tasks for image in task.images]

    @property
    def writes(self) -> bool:
        return bool(self.output or self.score_map)

    @property
    def prints(self) -> bool:
        return not self.output or (bool(self.pair) and output_kind(self.output) != "table")

    def rows(self, work: Work) -> Iterator[Row]:
        if self.writes:
            return write_job(work, self.tasks, self.output, self.score_map)
        return rows_of(work, self.tasks)

    def one_result(self, work: Work) -> Any:
        ((_, result),) = self.rows(work)
        if isinstance(result, DataError):
            raise result
        self._log_files()
        return result

    def finish(self, rows: Iterable[Row], work: Work, shown: Values, as_json: bool) -> None:
        """Prints the rows, unless they go to a file.

        `shown` are the fields of a printed table, with the values that they have beside an error.
        """
        errors, printed = [], []
        for task, found in rows:
            if "error" in (result := values_of_row(found)):
                errors.append(printable(result["error"]))
            if self.prints:
                fields = (name for name in work.fields if name != "error" or name in result)
                printed.append(task.cells | {name: (shown | result).get(name) for name in fields})
        if as_json:
            print_json(printed)
        elif self.prints:
            header = [*self.tasks[0].cells, *shown, *["error"] * bool(errors)]
            cells = [[_cell(row.get(name)) for name in header] for row in printed]
            print(format_csv(header, cells), end="")
        self._log_files()
        if errors:
            counts = f"{len(errors):,} of the {len(self.tasks):,} rows have an error"
            raise DataError(f"{counts}:\n{listed(errors, _LISTED_ERRORS)}")

    def _log_files(self) -> None:
        rows = "" if self.pair else f"the results of {len(self.tasks):,} rows to "
        if files := [str(path) for path in (self.output, self.score_map) if path and path.exists()]:
            logger.info("Wrote %s%s.", rows, " and ".join(files))


def _distinct_pairs(table: Path, layout: dict[str, Any]) -> list[Task]:
    pairs, rows = read_uncaptioned(table, **layout), table_tasks(table, **layout)
    if faulty := next((row for row in rows if "--ignore" in row.error), None):
        raise DataError(f"{table}, {faulty.error}")
    ignored = {tuple(map(os.path.realpath, row.images)): row.ignore for row in reversed(rows)}
    return [
        Task(
            {"image_id": p.id, "before": str(p.before), "after": str(p.after)},
            (str(p.before), str(p.after)),
            ignore=ignored.get(
                (os.path.realpath(str(p.before)), os.path.realpath(str(p.after))), ()
            ),
        )
        for p in pairs
    ]


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return harmless(value) if isinstance(value, str) else value


def harmless(text: str) -> str:
    """With the characters that would steer a terminal spelled out."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: printable(found[0]), text)
