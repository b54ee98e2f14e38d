"""The files that a command writes, and the picture that it draws of a pair."""

import io
from collections.abc import Sequence
from pathlib import Path

from diffjax import atomic
from diffjax.errors import SettingsError
from diffjax.images.pair import ImagePair
from diffjax.records import Result
from diffjax.reports.figure import figure_of


def output_path(
    flag: str, value: str, inputs: Sequence[Path], endings: Sequence[str] = (".png",)
) -> Path | None:
    if not value:
        return None
    path = Path(value).expanduser()
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise SettingsError(f"--{flag}={value} would replace an input; name another file.")
    if path.suffix.lower() not in endings:
        raise SettingsError(f"--{flag}={value} must end in {' or '.join(endings)}.")
    return path


def save_figure(pair: ImagePair, result: Result, path: Path) -> None:
    figure_of(pair, result).save(content := io.BytesIO(), "PNG")
    atomic.write_bytes(path.resolve(), content.getvalue())
