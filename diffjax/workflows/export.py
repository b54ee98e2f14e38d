"""Exporting a run."""

from pathlib import Path

from diffjax.errors import RunError
from diffjax.inference.loading import restore
from diffjax.reports.model_card import model_card
from diffjax.reports.scored_run import read_run
from diffjax.runs import RunFolder
from diffjax.runs.export import write_export
from diffjax.runs.settings import stored_settings


def export(workdir: Path | str, output: Path | str, *, trust_code: bool = False) -> Path:
    """Writes the best model and its card to the new folder `output`, and returns that."""
    run, output = RunFolder(workdir), Path(output).expanduser()
    settings = stored_settings(run, trust_code=trust_code, needs_data=False)
    if run.is_export:
        raise RunError(f"{run.path} is an export already; copy it.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise RunError(f"{output} exists and is not an empty folder; choose another --output.")
    card = model_card(read_run(run.path), run.recorded("backbone", "weights"))
    restore(run, settings)  # so that no damage is passed on
    write_export(run, settings, card, output)
    return output
