"""Keeping the pairs that `train` was given in Python, so that their run does without them."""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from diffjax.atomic import write_text
from diffjax.datasets.catalog import DATASETS
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.python_inputs import is_path
from diffjax.datasets.saved import SAVED_NAME, saved_text
from diffjax.errors import RunError, SettingsError
from diffjax.options import Values
from diffjax.records import Dataset
from diffjax.runs import RunFolder
from diffjax.settings.parts import configure, flattened

GIVEN_DATA = "given-data"


def stored_data(run: RunFolder) -> str:
    """Its --data. The pairs that a run keeps move with it."""
    path = Path(stored := str(run.recorded("settings").get("data", "")))
    own = run.path.joinpath(GIVEN_DATA, *path.parts[-2:])
    return str(own) if path.name == SAVED_NAME and own.is_file() else stored


@contextlib.contextmanager
def with_data_on_disk(run: RunFolder, chosen: Values) -> Iterator[Values]:
    """The same flags, with a path as `data`. A call that is refused leaves no pairs behind."""
    if is_path(data := chosen.get("data")):
        is_resumed = data is None and run.exists
        yield chosen | {"data": stored_data(run) or None} if is_resumed else chosen
        return
    flags = {name: value for name, value in chosen.items() if value is not None}
    flags = (run.recorded("settings") if run.exists else {}) | flattened(flags)
    if DATASETS.name_of(flags.get("dataset", "pairs")) != "pairs":
        raise SettingsError(
            f"dataset={flags['dataset']!r} reads its own files, so `data` must be their path. "
            "Leave `dataset` out to train on the pairs that you pass."
        )
    facts = flags.get("facts", list(data.facts) if isinstance(data, Dataset) else "")
    config = configure(PairsConfig, flags | {"facts": facts})
    run.require_room()
    run.require_inside(GIVEN_DATA)
    root, made = (run.path / GIVEN_DATA).absolute(), None
    new_folders = [folder for folder in (root, run.path) if not folder.exists()]
    try:
        table, made = _saved(config, data, root)
        yield chosen | {"data": table, "facts": config.facts}
    finally:
        if made and not (run.exists and Path(stored_data(run)).parent.name == made.name):
            shutil.rmtree(made)
        for folder in new_folders:
            with contextlib.suppress(OSError):  # It goes only if it is empty.
                folder.rmdir()


def _saved(config: PairsConfig, data: object, root: Path) -> tuple[Path, Path | None]:
    """The table, in a folder named by its content; and that folder, if it is new."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=root) as scratch:
            draft = Path(scratch, "draft")
            text = saved_text(config.given(data, draft / "images"), draft)
            write_text(draft / SAVED_NAME, text)
            folder = root / hashlib.sha256(text.encode()).hexdigest()[:12]
            if folder.exists():  # The new files replace any that were damaged.
                shutil.copytree(draft, folder, copy_function=shutil.move, dirs_exist_ok=True)
                return folder / SAVED_NAME, None
            return draft.rename(folder) / SAVED_NAME, folder
    except OSError as error:
        raise RunError(f"Cannot write the pairs to {root}: {error.strerror or error}.") from None
