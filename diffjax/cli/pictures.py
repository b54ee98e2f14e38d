"""The picture that a command draws of a pair."""

import io
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from diffjax import atomic
from diffjax.errors import SettingsError


def picture_path(flag: str, value: str, inputs: Sequence[Path]) -> Path | None:
    if not value:
        return None
    path = Path(value).expanduser()
    if path.suffix.lower() != ".png":
        raise SettingsError(f"--{flag}={value} must name a .png file.")
    if path.exists() and any(image.exists() and path.samefile(image) for image in inputs):
        raise SettingsError(f"--{flag}={value} would replace an input; name another file.")
    return path


def save_picture(picture: Image.Image, path: Path) -> None:
    picture.save(content := io.BytesIO(), "PNG")
    atomic.write_bytes(path, content.getvalue())
