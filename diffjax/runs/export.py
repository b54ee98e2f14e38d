"""A run as a small folder to share."""

import tempfile
from pathlib import Path
from typing import Any

from diffjax.datasets.catalog import DATASETS
from diffjax.language.source import USUAL
from diffjax.options import Values, options_of, values_of
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import Artifacts, best_params, pretrained_record, weights_name
from diffjax.runs.folder import FORMAT_VERSION
from diffjax.settings import Settings
from diffjax.settings.general import General

_PATHS = ("data", "weights", "init_from", "cache_dir", "spice_jars")


def write_export(run: RunFolder, settings: Settings, card: str, output: Path) -> None:
    output = output.resolve()
    # A folder that exists is filled, not replaced: it may be a shell's current one, or a mount.
    place = output if output.exists() else output.parent
    place.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=place) as scratch:
        shared = RunFolder(Path(scratch, "export"))
        Artifacts.read(run, settings).write(shared)
        shared.write_arrays(weights_name(settings), best_params(run, settings))
        for name in (names.DETECTOR, names.REPERTOIRE):
            if run.has(names.arrays(name)):
                shared.write_arrays(name, run.read_arrays(name))
        shared.write_json(names.CONFIG, _config(run, settings))
        _list_files(shared)
        shared.write_bytes(names.MODEL_CARD, card.encode())  # which is its owner's to edit
        if place == output:
            for path in sorted(shared.path.iterdir(), key=lambda x: x.name == names.CONFIG):
                path.replace(output / path.name)
        else:
            shared.path.replace(output)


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
        "settings": values | {"stable_splits": True},
        "backbone": {"weights_sha256": run.recorded("backbone", "weights_sha256")},
        **pretrained_record(settings),
        "versions": run.config().get("versions", {}),
    }
