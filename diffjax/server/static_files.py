"""The pages, their scripts and their styles."""

from pathlib import Path

from starlette.responses import HTMLResponse, Response

_FOLDER = Path(__file__).with_name("static")
# Not the system's own table, in which Windows may call a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def page(name: str) -> Response:
    return HTMLResponse((_FOLDER / name).read_bytes())


def assets() -> dict[str, tuple[bytes, str]]:
    """The content and type of each file that the pages load, by name."""
    paths = (path for path in _FOLDER.iterdir() if path.suffix in _TYPES)
    return {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in paths}
