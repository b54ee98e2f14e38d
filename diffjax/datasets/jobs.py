"""The pairs of a captioning job, from a table or two folders. A bad row stays, with its error."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from diffjax.datasets.image_columns import ENDINGS, ImageColumns
from diffjax.datasets.pairs import LABEL_COLUMNS, TableLayout, pairs_header, table_file
from diffjax.errors import DataError
from diffjax.files.problems import Problems, some
from diffjax.files.tables import iterate_rows

_ENDINGS = {*ENDINGS, ".heic", ".heif", ".avif", ".npy"}


class Task(NamedTuple):
    cells: dict[str, Any]  # the user's own columns
    images: tuple[str, ...] = ()  # before and after, unless there is an error
    error: str = ""


class _AsTasks(Problems):
    """Each row that cannot be split into cells takes its place among the others."""

    def __init__(self, path: Path, tasks: list[Task]):
        super().__init__(path)
        self._tasks = tasks

    def add(self, place: str, problem: str) -> None:
        self._tasks.append(Task({}, error=f"{place}: {problem}"))


def table_tasks(path: Path, **layout: str) -> list[Task]:
    path, options = table_file(path), TableLayout(**layout)
    images = ImageColumns(path.parent, (options.before_folder, options.after_folder))
    header = pairs_header(False, LABEL_COLUMNS, options.columns, images.has_folders())
    tasks: list[Task] = []
    for row in iterate_rows(_AsTasks(path, tasks), header, options.encoding):
        cells = _named_apart(row.cells)
        try:
            tasks.append(Task(cells, tuple(map(str, images.read(row.values)[1:]))))
        except ValueError as error:
            tasks.append(Task(cells, error=f"{row.place}: {error}"))
    if not any(task.images for task in tasks):
        raise DataError(f"{path}, {tasks[0].error}" if tasks else f"{path} has no rows")
    return tasks


def _named_apart(cells: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that comes again is numbered, so that no cell is lost."""
    named: dict[str, Any] = {}
    times: Counter[str] = Counter()
    for name, value in cells:
        unique = name
        while unique in named:
            times[name] += 1
            unique = f"{name}.{times[name]}"
        named[unique] = value
    return named


def folder_tasks(before: Path, after: Path) -> list[Task]:
    """Files pair up by their path inside the folder; failing that, whatever its case and ending."""
    found = [_images_in(folder) for folder in (before, after)]
    shared = found[0] & found[1]
    groups = {(name, ""): ([name], [name]) for name in shared}
    loose: dict[tuple[str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate(found):
        for name in sorted(names - shared):
            loose[name.rpartition(".")[0].casefold(), "loose"][side].append(name)
    tasks = []
    for _, (firsts, seconds) in sorted((groups | loose).items()):
        own = [
            [str(folder / name) for name in names]
            for folder, names in ((before, firsts), (after, seconds))
        ]
        cells = {
            "name": (seconds or firsts)[0],
            "before": "; ".join(own[0]),
            "after": "; ".join(own[1]),
        }
        if len(firsts) == len(seconds) == 1:
            tasks.append(Task(cells, (own[0][0], own[1][0])))
        elif firsts and seconds:
            tasks.append(
                Task(cells, error=f"{some(firsts + seconds)} could pair up in several ways")
            )
        else:
            tasks.append(
                Task(cells, error=f"{after if firsts else before} has no image of this name")
            )
    if not any(task.images for task in tasks):
        raise DataError(
            f"No image in {before} bears the name of one in {after}. To pair other names, list "
            "them in a table with the columns before and after, and give --data=TABLE."
        )
    return tasks


def _images_in(folder: Path) -> set[str]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    visible = (path for path in paths if not any(part.startswith(".") for part in path.parts))
    return {path.as_posix() for path in visible if path.suffix.lower() in _ENDINGS}
