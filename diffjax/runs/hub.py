"""Exports that are named by their place on the Hugging Face hub."""

import re
from pathlib import Path

from diffjax.errors import RunError
from diffjax.runs import RunFolder

_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*")


def run_or_download(source: Path | str) -> RunFolder:
    """Only a text is a name, and none that starts with a folder here: that is a misspelt run."""
    name = _NAME.fullmatch(source) if isinstance(source, str) else None
    if name is None or Path(name["owner"]).exists():
        return RunFolder(source)
    try:
        from huggingface_hub import snapshot_download

        return RunFolder(snapshot_download(name[0], allow_patterns=["*.json", "*.safetensors"]))
    except Exception as error:  # The hub's client raises its HTTP library's errors unchanged.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise RunError(
            f"{source} is not a folder, so it is not a run; nor could an export of that name be "
            f"downloaded from huggingface.co ({reason})."
        ) from error
