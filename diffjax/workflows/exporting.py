"""A run as a small folder to share."""

import tempfile
from pathlib import Path
from typing import Any

from diffjax.datasets.catalog import DATASETS
from diffjax.errors import RunError
from diffjax.models.config import MemorisingConfig
from diffjax.options import Values, options_of, values_of
from diffjax.reports.model_card import model_card
from diffjax.reports.scored_run import read_run
from diffjax.runs import FORMAT_VERSION, RunFolder
from diffjax.settings import Settings
from diffjax.settings.general import General
from diffjax.workflows.captioning import restore
from diffjax.workflows.finders import FINDER
from diffjax.workflows.restoring import Fixtures, best_params, settings_of

_PATHS = ("data", "weights", "init_from", "cache_dir", "spice_jars")


def export(workdir: Path | str, output: Path | str, *, trust_code: bool = False) -> Path:
    """Writes the best model and its card to the new folder `output`, and returns that."""
    run, output = RunFolder(workdir), Path(output).expanduser()
    settings = settings_of(run, trust_code=trust_code, needs_data=False)
    if run.is_export:
        raise RunError(f"{run.path} is an export already; copy it.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise RunError(f"{output} exists and is not an empty folder; choose another --output.")
    card = model_card(read_run(run.path), settings.backbone_config.hub_name)
    restore(run, settings)  # so that no damage is passed on
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=output.parent) as scratch:
        shared = RunFolder(Path(scratch, "export"))
        Fixtures.read(run, settings).write(shared)
        if isinstance(config := settings.model_config, MemorisingConfig):
            shared.write_arrays(config.file, run.read_arrays(config.file))
        else:
            shared.write_arrays("model", best_params(run))
        if run.has(f"{FINDER}.safetensors"):
            shared.write_arrays(FINDER, run.read_arrays(FINDER))
        shared.write_bytes("README.md", card.encode())
        shared.write_json("config.json", _config(run, settings))
        shared.path.replace(output.resolve())
    return output


def _config(run: RunFolder, settings: Settings) -> dict[str, Any]:
    """Built from what captioning needs, so that nothing else can slip through."""
    values: Values = {name: getattr(settings, name) for name in options_of(General)}
    values |= dict.fromkeys(_PATHS, "")
    values |= values_of(settings.model_config) | values_of(settings.backbone_config)
    if settings.dataset not in DATASETS.built_in:
        values["dataset"] = General.dataset
    return {
        "format_version": FORMAT_VERSION,
        "exported": True,
        "settings": values | {"stable_splits": True},
        "backbone": {"weights_sha256": run.recorded("backbone", "weights_sha256")},
        "versions": run.config().get("versions", {}),
    }
