"""Loading a trained run for captioning."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax.errors import SettingsError
from diffjax.options import options_of
from diffjax.runs import RunFolder
from diffjax.settings import Settings
from diffjax.settings.combined import with_decoding
from diffjax.settings.general import Decoding
from diffjax.workflows.captioner import Captioner
from diffjax.workflows.finders import read_finder
from diffjax.workflows.hub import run_or_download
from diffjax.workflows.learners import learner_for
from diffjax.workflows.restoring import Fixtures, settings_of

__all__ = ["Captioner", "load", "restore", "with_chosen_decoding"]


def with_chosen_decoding(settings: Settings, decoding: dict[str, Any]) -> Settings:
    if unknown := sorted(decoding.keys() - options_of(Decoding).keys()):
        known = ", ".join(options_of(Decoding))
        raise SettingsError(f"{', '.join(unknown)} cannot be set for a trained run; {known} can.")
    chosen = {name: value for name, value in decoding.items() if value is not None}
    return replace(settings, **with_decoding({}, chosen))


def restore(run: RunFolder, settings: Settings) -> Captioner:
    fixtures = Fixtures.read(run, settings)
    predictor, tuned = learner_for(settings).restore(run, fixtures)
    return Captioner(settings, fixtures, predictor, tuned, read_finder(run, fixtures, tuned))


def load(
    workdir: Path | str,
    *,
    cache_dir: Path | str | None = None,
    trust_code: bool = False,
    **decoding: Any,
) -> Captioner:
    """The best model of a run, of an export, or of an export's OWNER/NAME on the hub.

    It needs nothing but that folder, and so no `cache_dir`. `decoding` replaces the run's
    own: decode="beam", beam_size=3 and so on. `trust_code` allows importing a model or backbone
    that the run names and that is not part of diffjax.
    """
    run = run_or_download(workdir)
    settings = settings_of(run, trust_code=trust_code, needs_data=False)
    return restore(run, with_chosen_decoding(settings, decoding))
