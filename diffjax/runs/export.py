"""A run as a small folder to share."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from diffjax.datasets.catalog import DATASETS
from diffjax.errors import RunError
from diffjax.models.language.source import USUAL
from diffjax.models.nearest import NearestConfig
from diffjax.options import Values, options_of, values_of
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import (
    Artifacts,
    best_params,
    pretrained_record,
    read_chooser,
    split_params,
    weights_name,
)
from diffjax.runs.folder import FORMAT_VERSION
from diffjax.settings import Settings
from diffjax.settings.general import General

_PATHS = ("data", "weights", "init_from", "cache_dir", "spice_jars")
_SCRATCH, _MOVED = ".export-", "moved.txt"


def write_export(
    run: RunFolder, settings: Settings, card: str, output: Path, with_captions: bool
) -> None:
    artifacts, params = Artifacts.read(run, settings), best_params(run, settings)
    chooses = bool(read_chooser(run, settings, split_params(params)[0]))
    retrieves = chooses and settings.decoding == "retrieval"
    if (retrieves or isinstance(settings.model_config, NearestConfig)) and not with_captions:
        raise RunError(
            f"{run.path} answers with its training captions, so whoever gets its export can read "
            "them. If they may, add --with_captions. Or else train a model that writes its own "
            "sentences, as the default does."
        )
    chooser = [names.CHOOSERS[settings.decoding]] if chooses else []
    with _new_folder(output) as shared:
        (artifacts if with_captions else artifacts.shareable()).write(shared)
        shared.write_arrays(weights_name(settings), params)
        for name in (names.DETECTOR, names.OUTLINER, *chooser):
            if run.has(names.arrays(name)):
                shared.write_arrays(name, run.read_arrays(name))
        shared.write_json(names.CONFIG, _config(run, settings))
        _list_files(shared)
        shared.write_bytes(names.MODEL_CARD, card.encode())  # which is its owner's to edit


@contextlib.contextmanager
def _new_folder(output: Path) -> Iterator[RunFolder]:
    """A folder to fill, whose files are in `output` once they are all there."""
    # A folder that exists is filled, not replaced: it may be a shell's current one, or a mount.
    place = output if output.is_dir() else output.resolve().parent
    for scratch in place.glob(f"{_SCRATCH}*"):
        _remove_if_abandoned(scratch)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise RunError(f"{output} exists and is not an empty folder; choose another --output.")
    place.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=place) as name,
        FileLock(Path(name, names.LOCK)),
    ):
        yield (shared := RunFolder(Path(name, "export")))
        if place == output:
            files = sorted(shared.path.iterdir(), key=lambda x: x.name == names.CONFIG)
            Path(name, _MOVED).write_text("\n".join(path.name for path in files), "utf-8")
            for path in files:
                path.replace(output / path.name)
        else:
            shared.path.replace(output.resolve())


def _remove_if_abandoned(scratch: Path) -> None:
    """What a killed export left, with the files that it had moved out before its last one."""
    with contextlib.suppress(Timeout, OSError):  # It is under way, or another user's.
        if {path.name for path in scratch.iterdir()} <= {"export", names.LOCK, _MOVED}:
            with FileLock(scratch / names.LOCK, timeout=0):
                left = {path.name for path in scratch.glob("export/*")}
                if left and (scratch / _MOVED).exists():
                    for name in {*(scratch / _MOVED).read_text("utf-8").split()} - left:
                        (scratch.parent / Path(name).name).unlink(missing_ok=True)
            shutil.rmtree(scratch)


def _list_files(shared: RunFolder) -> None:
    paths = sorted(filter(Path.is_file, shared.path.rglob("*")))
    files = (path.relative_to(shared.path).as_posix() for path in paths)
    listed = {name: shared.digest(name) for name in files}
    shared.write_json(names.CONFIG, shared.config() | {"files": listed})


def _config(run: RunFolder, settings: Settings) -> dict[str, Any]:
    """Built from what captioning needs, so that nothing else can slip through."""
    values: Values = {name: getattr(settings, name) for name in options_of(General)}
    values |= dict.fromkeys(_PATHS, "")
    values |= values_of(settings.model_config) | values_of(settings.backbone_config)
    if Path(values.get("language_model", "")).is_absolute():
        values["language_model"] = USUAL  # If that is another, loading asks for the right one.
    if settings.dataset not in DATASETS.built_in:
        values["dataset"] = General.dataset
    return {
        "format_version": FORMAT_VERSION,
        "exported": True,
        **({"imported": True} if run.is_imported else {}),
        "settings": values,
        "backbone": {"weights_sha256": run.recorded("backbone", "weights_sha256")},
        **pretrained_record(settings),
        "versions": run.config().get("versions", {}),
    }
