"""What both servers share: a guarded application whose errors are JSON, and running it."""

import signal
import socket
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette import exceptions
from starlette.requests import ClientDisconnect

from diffjax.errors import DataError, DiffjaxError
from diffjax.server.access import Access
from diffjax.server.guard import Guard, refusal

_STATIC = Path(__file__).with_name("static")
_KEEP_ALIVE_SECONDS = 620  # Load balancers reuse a connection for up to 600.
# Not the system's own table, in which Windows may call a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class _PageFiles(StaticFiles):
    def file_response(self, full_path: Any, *_: Any, **__: Any) -> Response:
        # Icons are kept, since the news that the server is down needs one.
        suffix = Path(full_path).suffix
        headers = {"Cache-Control": "max-age=86400"} if suffix == ".svg" else {}
        return FileResponse(full_path, headers=headers, media_type=_TYPES.get(suffix))


def application(
    home: str, access: Access, most_bytes: int, open_path: str, **options: Any
) -> FastAPI:
    """`home` is the page at the root. It, the files that it loads and `open_path` need no token."""
    # FastAPI's own documentation pages load their scripts from the network.
    app = FastAPI(version=metadata.version("diffjax"), docs_url=None, redoc_url=None, **options)
    open_paths = {"/", open_path, *(f"/static/{file.name}" for file in _STATIC.iterdir())}
    app.add_middleware(Guard, access=access, most_bytes=most_bytes, open_paths=open_paths)
    expected = (exceptions.HTTPException, RequestValidationError, ClientDisconnect, DiffjaxError)
    for kind in (*expected, OSError, MemoryError, Exception):
        app.add_exception_handler(kind, _explain)

    @app.get("/", include_in_schema=False)
    async def root() -> Response:
        return FileResponse(_STATIC / home, media_type="text/html")

    # Some installers link each file of a package into its place.
    app.mount("/static", _PageFiles(directory=_STATIC, follow_symlink=True))
    return app


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case exceptions.HTTPException():
            return refusal(error.status_code, error.detail, dict(error.headers or {}))
        case RequestValidationError():
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            return refusal(422, "; ".join(faults))
        case ClientDisconnect():
            return refusal(400, "The request was cut short.")
        case DataError():
            return refusal(422, str(error))
        case MemoryError():
            return refusal(503, "The server's memory is full.")
        case DiffjaxError() | OSError():
            return refusal(500, str(error))
    return refusal(500, "The server failed; its log has the cause.")


class Server(uvicorn.Server):
    """On a signal or `stop`, it finishes the requests that are running."""

    def __init__(self, app: FastAPI):
        super().__init__(
            uvicorn.Config(
                app,
                log_level="warning",
                ws="none",
                lifespan="off",
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            )
        )

    def stop(self) -> None:
        self.should_exit = True


def run(server: Server, listener: socket.socket, announce: Callable[[], None]) -> None:
    # uvicorn raises the signal again when it is done, which would skip the caller's tidying up.
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    earlier = {number: signal.signal(number, lambda *_: server.stop()) for number in heeded}
    try:
        announce()
        server.run([listener])
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
