"""What `caption` and `changes` share: the pairs that they are given, and the files they write."""

import contextlib
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from diffjax.cli.parser import Parser
from diffjax.cli.pictures import output_path, save_figure
from diffjax.cli.program import print_json
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.pairs import TableLayout, read_uncaptioned, table_file
from diffjax.datasets.tasks import Task, folder_tasks, runner_tasks, table_tasks
from diffjax.errors import DataError, SettingsError
from diffjax.files.delimited import format_csv
from diffjax.files.problems import listed, printable, some
from diffjax.images.ignoring import areas_of
from diffjax.options import Values, options_of
from diffjax.pipeline import Request
from diffjax.records import Result
from diffjax.reports.answers import OUTPUT_KINDS, output_kind
from diffjax.workflows.jobs.output import Row, rows_of, values_of_row, withdraw_page, write_job
from diffjax.workflows.jobs.work import Work

logger = logging.getLogger(__name__)

_LISTED_ERRORS = 10
_TOO_CHANGED = 3  # the exit status; 1 and 2 mean that something went wrong


def add_job_flags(parser: Parser) -> None:
    files, many = "Files of results; the same command resumes", "A table of pairs"
    parser.add(
        "output",
        "",
        ".csv, .jsonl, an .html page, an .md summary; of maps, .geojson or .gpkg.",
        files,
    )
    parser.add("picture", "", "Draw one pair's changes into this .png file.", files)
    parser.add("fail_above", 1.0, f"Exit with status {_TOO_CHANGED} if any pair scores more.")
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
    picture: Path | None
    fail_above: float
    _above: list[tuple[float, str]] = field(default_factory=list)

    @classmethod
    def of(cls, flags: Any, names: Sequence[str], chosen: Values) -> "Job":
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
        if output:
            withdraw_page(output)
        if not 0 <= flags.fail_above <= 1:
            raise SettingsError(f"--fail_above={flags.fail_above} must be a score from 0 to 1.")
        is_gate = bool(flags["fail_above"].present)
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
        picture = output_path("picture", flags.picture, pair)
        job = cls(tasks, pair, output, score_map, picture, flags.fail_above)
        if picture and not (pair and job.prints):
            raise SettingsError("--picture draws one pair; for many, end --output in .html.")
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
            rows = write_job(work, self.tasks, self.output, self.score_map)
        else:
            rows = rows_of(work, self.tasks)
        for task, result in rows:
            if not isinstance(result, DataError):
                self.judge(task, result)
            yield task, result

    def threshold(self, flags: Any) -> float:
        """Without training. Unless told otherwise, a pair that fails the gate has its regions."""
        is_given = flags["threshold"].present
        return flags.threshold if is_given else min(flags.threshold, self.fail_above)

    def judge(self, task: Task, result: Result) -> None:
        scores = [region.score for region in result.regions or ()] or [float(result.changed)]
        if (score := max(scores) if result.score is None else result.score) > self.fail_above:
            self._above.append((score, task.name))

    @contextlib.contextmanager
    def gate(self) -> Iterator[None]:
        try:
            yield
        finally:  # also beside bad rows
            if worst := [f"{name} ({score:g})" for score, name in sorted(self._above)[::-1]]:
                logger.info("Above --fail_above=%g: %s.", self.fail_above, some(worst))
        if self._above:
            sys.exit(_TOO_CHANGED)

    def draw(self, work: Work, result: Result, path: Path) -> None:
        from diffjax.inference.untrained import described

        pair = Request(self.pair[0], self.pair[1], self.tasks[0].ignore)
        save_figure(work.pipeline.matched(*pair), described(work.pipeline, pair, result), path)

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
