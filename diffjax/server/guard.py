"""What every request passes first: its Host, its Origin, its token and its size."""

from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from diffjax.server.access import Access

# The browser itself then refuses anything from the network, and any script but ours.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
HEALTH = "/healthz"  # A probe comes by any address, and learns nothing else.
_ADDED_BY_PROXIES = ("forwarded", "x-forwarded-", "x-real-ip", "via")


def refusal(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": cause.encode(errors="replace").decode()}, status, headers)


class Guard:
    """`open_paths` need no token."""

    def __init__(self, app: ASGIApp, access: Access, most_bytes: int, open_paths: Collection[str]):
        self._open_paths = open_paths
        self._app, self._access, self._most_bytes = app, access, most_bytes
        self._too_large = f"The request is over the limit of {most_bytes / 1e6:g} MB."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self._most_bytes:  # which a chunked request does not announce
                raise HTTPException(413, self._too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (self._interception(Request(scope)) or self._app)(scope, counted, with_headers)

    def _interception(self, request: Request) -> Response | None:
        access, headers, path = self._access, request.headers, request.scope["path"]
        host, origin = headers.get("host", ""), headers.get("origin")
        if path != HEALTH and not access.knows_host(host):
            cause = f"This server is not known as {host!r}. If it is, name that in --allowed_hosts."
            return refusal(403, cause)
        if origin is not None and not access.knows_origin(origin, host):
            cause = (
                f"A page from {origin!r} may not use this server. If it is this server's own, "
                "name it and its port in --allowed_hosts."
            )
            return refusal(403, cause)
        if path not in self._open_paths and (answer := self._without_token(headers)):
            return answer
        if int(headers.get("content-length", 0)) > self._most_bytes:
            return refusal(413, self._too_large)
        return None

    def _without_token(self, headers: Headers) -> Response | None:
        if not self._access.token and any(name.startswith(_ADDED_BY_PROXIES) for name in headers):
            cause = (
                "This request came through a proxy, and the server has no token. Start it with "
                "$DIFFJAX_TOKEN set, or with the proxy's name in --allowed_hosts."
            )
            return refusal(403, cause)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        # The pages leave Authorization to a proxy's own password. A cookie would go to every port.
        given = headers.get("diffjax-token", bearer.strip() if scheme.lower() == "bearer" else "")
        if self._access.accepts(given):
            return None
        cause = "This server needs its token, in the header `Authorization: Bearer TOKEN`."
        return refusal(401, cause, {"WWW-Authenticate": "Bearer"})
