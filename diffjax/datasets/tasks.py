"""The pairs of a job, from a table or two folders. A bad row stays, with its error."""

import logging
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from PIL import Image

from diffjax.datasets.image_columns import ENDINGS, SIDES, ImageColumns
from diffjax.datasets.pairs import LABEL_COLUMNS, TableLayout, pairs_header, table_file
from diffjax.errors import DataError, SettingsError
from diffjax.files.columns import plain
from diffjax.files.paths import tidy_path
from diffjax.files.problems import Problems, some
from diffjax.files.tables import iterate_rows
from diffjax.images.ignoring import areas_of
from diffjax.records import Box

logger = logging.getLogger(__name__)

_ENDINGS = {*ENDINGS, ".heic", ".heif", ".avif", ".apng", ".jfif", ".jpe", ".mpo", ".npy"}
_ENDINGS |= {".jp2", ".j2k", ".jpf", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".btf", ".gtiff"}
_OF_RUNNER = re.compile(
    r"(?P<name>.*)[-_.](?P<role>expected|actual|diff|previous)\.\w+", re.I | re.S
)
_RUNNER_SIDES = {"expected": "before", "actual": "after"}
_NAMING_CELLS = ("id", "imageid", "pairid", "name")


class Task(NamedTuple):
    cells: dict[str, Any]  # the user's own columns
    images: tuple[str, ...] = ()  # before and after, unless there is an error
    error: str = ""
    files: Mapping[str, str] = MappingProxyType({})  # by column: the file that its cell means
    ignore: tuple[Box | str, ...] = ()  # boxes, and masks' paths

    @property
    def name(self) -> str:
        """For a person to know the pair by."""
        cells = {plain(name): cell for name, cell in self.cells.items() if cell not in (None, "")}
        given = (cells[name] for name in _NAMING_CELLS if name in cells)
        files = (self.cells.get(c) or file for c, file in self.files.items() if file in self.images)
        return str(next(given, " → ".join(map(str, files))))

    def cells_from(self, folder: Path) -> dict[str, Any]:
        """For a table in that resolved folder, which is where its reader looks for files."""
        cells = dict(self.cells)
        for name, file in self.files.items():
            cell, path = cells.get(name), _in_real_folder(Path(file))
            if not (isinstance(cell, str) and _in_real_folder(folder / tidy_path(cell)) == path):
                is_near = path.drive == folder.drive
                cells[name] = Path(os.path.relpath(path, folder) if is_near else path).as_posix()
        return cells


def _in_real_folder(path: Path) -> Path:
    """`..` leads elsewhere from a linked folder than its name suggests."""
    return Path(os.path.realpath(path.parent), path.name)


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
    unread = tuple(column for column in LABEL_COLUMNS if column != "mask")
    header = pairs_header(False, unread, options.columns, images.has_folders())
    tasks: list[Task] = []
    for row in iterate_rows(_AsTasks(path, tasks), header, options.encoding):
        cells = _named_apart(row.cells)
        columns = {column: list(cells)[found[0]] for column, found in header.found.items()}
        try:
            name, *located = images.locate(row.values)
            pair = tuple(str(images.file(image)) for image in located)
            mask = images.mask(row.values.get("mask"))
            ignored = next((name for name in cells if plain(name) == "ignore"), "")
            ignore = _areas_in(cells.get(ignored) if ignored else None, path.parent)
        except (ValueError, SettingsError) as error:
            tasks.append(Task(cells, error=f"{row.place}: {error}"))
            continue
        if "id" not in header.found and not all(isinstance(image, Path) for image in located):
            cells = {"id": name} | cells  # The images' names give way to their unpacked files.
        meant = dict(zip(SIDES, pair, strict=True)) | ({"mask": str(mask)} if mask else {})
        # A table that names both images in one cell gains a column for each.
        files = {
            columns.get(c, c): file for c, file in meant.items() if c in columns or c not in cells
        }
        if len(ignore) == 1 and isinstance(ignore[0], str):
            files[ignored] = ignore[0]
        tasks.append(Task(cells, pair, files=files, ignore=ignore))
    if not any(task.images for task in tasks):
        raise DataError(f"{path}, {tasks[0].error}" if tasks else f"{path} has no rows")
    return tasks


def _areas_in(cell: Any, folder: Path) -> tuple[Box | str, ...]:
    """Boxes and masks with semicolons between them, or a list of them."""
    if isinstance(cell, str):
        parts = re.split(r";|(?<=\])\s*,\s*(?=\[)", cell)
        cell = [part.strip() for part in parts if part.strip()]
    return tuple(str(folder / tidy_path(x)) if isinstance(x, str) else x for x in areas_of(cell))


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


def folder_tasks(before: Path, after: Path, is_gate: bool = False) -> list[Task]:
    """Files pair up by their path inside the folder; failing that, whatever its case and ending.

    A gate leaves out nothing that may be an image, so that what it cannot compare fails it.
    """
    if before.samefile(after):
        raise SettingsError(
            f"{before} is given twice, so each image would be compared with itself. Give it once "
            "if it holds NAME-expected.png beside NAME-actual.png."
        )
    tasks, found = [], (_images_in(folder, is_gate) for folder in (before, after))
    for firsts, seconds in sorted(
        _namesakes(*found), key=lambda two: _in_order(min(two[1] or two[0]))
    ):
        own = {
            side: [str(folder / name) for name in names]
            for side, folder, names in (("before", before, firsts), ("after", after, seconds))
        }
        cells = {"name": (seconds or firsts)[0]} | {side: "; ".join(x) for side, x in own.items()}
        files = {side: paths[0] for side, paths in own.items() if len(paths) == 1}
        if len(files) == 2:
            tasks.append(Task(cells, tuple(files.values()), files=files))
        elif firsts and seconds:
            error = f"{some(firsts + seconds)} could pair up in several ways"
            tasks.append(Task(cells, error=error, files=files))
        else:
            error = f"{after if firsts else before} has no image named {some(firsts or seconds)}"
            tasks.append(Task(cells, error=error, files=files))
    if not any(task.images for task in tasks):
        raise DataError(
            f"No image in {before} bears the name of one in {after}. To pair other names, list "
            "them in a table with the columns before and after, and give --data=TABLE."
        )
    return tasks


def runner_tasks(folder: Path, is_gate: bool = False) -> list[Task]:
    """As a browser's test runner leaves them: NAME-expected beside NAME-actual, and NAME-diff."""
    pairs: dict[str, dict[str, list[str]]] = defaultdict(lambda: {"before": [], "after": []})
    others = []
    for file in sorted(_images_in(folder, is_gate), key=_in_order):
        if not (parts := _OF_RUNNER.fullmatch(file)):
            others.append(file)
        elif side := _RUNNER_SIDES.get(parts["role"].lower()):
            pairs[parts["name"]][side].append(str(folder / file))
    if not pairs:
        raise SettingsError(
            f"{folder} holds no NAME-expected.png and NAME-actual.png. Give two images or folders, "
            "BEFORE and AFTER, or --data=TABLE."
        )
    if others:
        logger.warning("Left out, as neither expected nor actual: %s.", some(others, 3))
    tasks = []
    for name, sides in pairs.items():
        cells = {"name": name} | {side: "; ".join(paths) for side, paths in sides.items()}
        files = {side: paths[0] for side, paths in sides.items() if len(paths) == 1}
        error = "" if len(files) == 2 else f"{name} needs one expected and one actual image"
        tasks.append(Task(cells, () if error else tuple(files.values()), error, files))
    return tasks


def _in_order(name: str) -> list[Any]:
    """Frame 9 before frame 10."""
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"([0-9]+)", name))]


def _composed(name: str) -> str:
    """macOS spells an accented letter as two characters."""
    return unicodedata.normalize("NFC", name)


def _stem(name: str) -> str:
    return _composed(name).rpartition(".")[0].casefold()


def _namesakes(firsts: set[str], seconds: set[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Each name once, with those that are most like it."""
    left = set(firsts), set(seconds)
    spellings: tuple[Callable[[str], str], ...] = (str, _composed, _stem)
    for spelling in spellings:
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, names in enumerate(left):
            for name in sorted(names):
                groups[spelling(name)][side].append(name)
        for group in groups.values():
            if spelling is _stem or all(group):
                left[0].difference_update(group[0])
                left[1].difference_update(group[1])
                yield group


def _images_in(folder: Path, is_gate: bool) -> set[str]:
    endings = _ENDINGS | (
        {*Image.registered_extensions(), ".svg", ".jxl", ".exr"} if is_gate else set()
    )
    names, others = set(), []
    for path in sorted(_files_in(folder, (), is_gate)):
        name = path.relative_to(folder).as_posix()
        if path.suffix.lower() in endings or (is_gate and not path.exists()):
            names.add(name)
        elif "/." not in f"/{name}":
            others.append(name)
    if others:
        message = "Left out %s of the files in %s, for not ending as an image does: %s."
        logger.warning(message, f"{len(others):,}", folder, some(others, 3))
    return names


def _files_in(folder: Path, around: tuple[Path, ...], with_hidden: bool) -> Iterator[Path]:
    """Also behind links, but for those that lead back to a folder `around`."""
    if (real := folder.resolve()) not in around:
        for path in folder.iterdir():
            # macOS keeps a file's attributes in ._NAME.
            if not path.name.startswith("._" if with_hidden else ".") and path.name != ".git":
                is_folder = path.is_dir()
                yield from _files_in(path, (*around, real), with_hidden) if is_folder else [path]
