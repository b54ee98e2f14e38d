"""What every request passes first: its Host, its Origin, its token and its size."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from diffjax.server.access import Access
from diffjax.server.static_files import page

# The browser itself then refuses anything from the network, and any script but ours.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def refusal(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": cause.encode(errors="replace").decode()}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, access: Access, most_bytes: int):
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
        if not access.knows_host(host):
            cause = f"This server is not known as {host!r}. If it is, name that in --allowed_hosts."
            return refusal(403, cause)
        if origin is not None and not access.knows_origin(origin, host):
            return refusal(403, f"A page from {origin!r} may not use this server.")
        # Neither holds anything of the user's, and a cluster's probe has no token.
        is_open = path == "/healthz" or path.startswith("/static/")
        if access.token and not is_open and (answer := self._without_token(request)):
            return answer
        if int(headers.get("content-length", 0)) > self._most_bytes:
            return refusal(413, self._too_large)
        return None

    def _without_token(self, request: Request) -> Response | None:
        """A browser brings the token once, in the address, and then in a cookie."""
        # Cookies ignore the port, so two servers on one machine would replace each other's.
        cookie = f"diffjax-{request.scope['server'][1]}"
        is_page = request.method == "GET" and request.scope["path"] == "/"
        if is_page and self._access.accepts(request.query_params.get("token", "")):
            welcome = RedirectResponse("./", 303)
            welcome.set_cookie(cookie, self._access.token, httponly=True, samesite="lax")
            return welcome
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(cookie, "")
        if self._access.accepts(given):
            return None
        if is_page:
            return page("token.html", 401)
        cause = "This server needs its token, in the header `Authorization: Bearer TOKEN`."
        return refusal(401, cause, {"WWW-Authenticate": "Bearer"})
