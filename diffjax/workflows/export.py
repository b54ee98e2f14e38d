"""Exporting a run."""

from pathlib import Path

from diffjax.errors import RunError
from diffjax.inference.loading import restore
from diffjax.reports.model_card import model_card
from diffjax.reports.scored_run import read_run
from diffjax.runs import RunFolder
from diffjax.runs.export import write_export
from diffjax.runs.stored_settings import stored_settings


def export(
    workdir: Path | str,
    output: Path | str,
    *,
    with_captions: bool = False,
    trust_code: bool = False,
) -> Path:
    """Writes the best model and its card to the new folder `output`, and returns that.

    Beyond single words, it holds no text that fewer than three training pairs have, unless
    `with_captions` allows that.
    """
    run, output = RunFolder(workdir), Path(output).expanduser()
    settings = stored_settings(run, trust_code=trust_code, needs_data=False)
    if run.is_export:
        raise RunError(f"{run.path} is an export already; copy it.")
    restore(run, settings)  # so that no damage is passed on
    card = model_card(read_run(run.path), run.recorded("backbone", "weights"), with_captions)
    write_export(run, settings, card, output, with_captions)
    return output
