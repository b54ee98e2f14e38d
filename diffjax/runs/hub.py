"""Exports that are named by their place on the Hugging Face hub."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from diffjax.backbones.weights import HUB_NAME, first_line, hub_remedy
from diffjax.errors import RunError
from diffjax.runs import RunFolder, names

logger = logging.getLogger(__name__)

_USUAL_FOLDER = "runs"  # of every example, and so typed in the wrong place more often than any


def run_or_download(source: Path | str) -> RunFolder:
    """Only a text is a name, and none that starts with a folder here: that is a misspelt run."""
    name = HUB_NAME.fullmatch(source) if isinstance(source, str) else None
    if name is None or Path(source).exists():
        return RunFolder(source)
    if not name["revision"] and (name["owner"] == _USUAL_FOLDER or Path(name["owner"]).exists()):
        return RunFolder(source)

    repository = name["repository"]
    with _on_the_hub(name[0]):
        import huggingface_hub as hub

        # Unlike a backbone, an export may have been uploaded anew, so the hub is asked first.
        config = hub.hf_hub_download(repository, names.CONFIG, revision=name["revision"])
    run = RunFolder(Path(config).parent)  # which is named after the commit
    try:
        wanted = list(run.listed_files()) or ["*.json", "*.safetensors"]
    except RunError as error:
        raise RunError(
            f"{_no_folder(name[0])}, and {source} on huggingface.co is no export that this "
            f"diffjax can read. ({error})"
        ) from error
    logger.info("Using the export %s@%s from huggingface.co.", repository, run.path.name)
    with _on_the_hub(name[0]):
        hub.snapshot_download(repository, revision=run.path.name, allow_patterns=wanted)
    return run


def _no_folder(source: str) -> str:
    return f"There is no folder {source} in {Path.cwd()}"


@contextlib.contextmanager
def _on_the_hub(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client raises its HTTP library's errors unchanged.
        raise RunError(
            f"{_no_folder(source)}, so it is not a run; nor could an export of that name be "
            f"downloaded from huggingface.co ({hub_remedy(error) or first_line(error)})."
        ) from error
