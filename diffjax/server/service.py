"""`diffjax serve`: captions over HTTP."""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator, Coroutine, Iterator
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI, HTTPException, Request, Response, Security
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from diffjax.errors import SettingsError
from diffjax.images.capacity import HEAVY, pixels_of
from diffjax.images.ignoring import box_in
from diffjax.records import Caption
from diffjax.server import schema
from diffjax.server.access import Access
from diffjax.server.guard import HEALTH
from diffjax.server.pictures import Near
from diffjax.server.web import application

if TYPE_CHECKING:
    from diffjax.server.model import WarmModel

_UPLOAD_SECONDS, _FAIR_SECONDS = 120, 2  # at most; and at least, while others want its place
_MOST_BOXES = 200
_TRY_AGAIN = {"Retry-After": "1"}


class Service:
    """It answers 503 until it is given its `model`."""

    def __init__(
        self, name: str, max_queue: int = 64, max_upload_mb: float = 50, max_megapixels: float = 128
    ):
        self.name, self.max_queue, self.max_upload_mb = name, max_queue, max_upload_mb
        self.max_megapixels = max_megapixels
        self.model: WarmModel | None = None
        self.under_way = 0
        self._heavy_pixels = 0  # of the requests under way
        self._uploading: list[asyncio.Timeout] = []  # the oldest first

    @contextlib.asynccontextmanager
    async def admitted(self, request: Request) -> AsyncIterator[tuple["WarmModel", list[Any]]]:
        """A place in the queue comes before the upload, so that a flood takes no memory."""
        if self.model is None:
            raise HTTPException(503, "The model is still loading.", _TRY_AGAIN)
        if self.under_way >= self.max_queue and not self._evict_stalled():
            raise HTTPException(503, f"The queue of {self.max_queue} is full.", _TRY_AGAIN)
        self.under_way += 1
        try:
            uploads = await self._received(request)
            with self._room_for(await asyncio.to_thread(_pixels_in, uploads)):
                yield self.model, uploads
        finally:
            self.under_way -= 1

    async def _received(self, request: Request) -> list[Any]:
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS) as deadline:
                self._uploading.append(deadline)
                try:
                    return await _uploads(request)
                finally:
                    self._uploading = [x for x in self._uploading if x is not deadline]
        except TimeoutError:
            raise HTTPException(408, "The upload took too long.") from None

    def _evict_stalled(self) -> bool:
        """The oldest upload gives its place away, once it has had a fair time."""
        now = asyncio.get_running_loop().time()
        for deadline in self._uploading:
            if now < (deadline.when() or 0) < now + _UPLOAD_SECONDS - _FAIR_SECONDS:
                deadline.reschedule(now)
                return True
        return False

    @contextlib.contextmanager
    def _room_for(self, pixels: int) -> Iterator[None]:
        """A small file can hold a vast image. Light pairs wait undecoded, and are not counted."""
        if pixels > (most := self.max_megapixels * 1e6):
            limit = f"--max_megapixels={self.max_megapixels:g}"
            raise HTTPException(
                413, f"The images have {pixels / 1e6:,.0f} megapixels, over {limit}."
            )
        weight = pixels * (pixels > HEAVY)
        if self._heavy_pixels + weight > most:
            raise HTTPException(503, "The server is busy with other large images.", _TRY_AGAIN)
        self._heavy_pixels += weight
        try:
            yield
        finally:
            self._heavy_pixels -= weight


def _pixels_in(uploads: list[Any]) -> int:
    before, after, areas = uploads
    return max(pixels_of(*files, with_maps=True) for files in ((before, after), areas))


def service_app(service: Service, access: Access) -> FastAPI:
    app = application(
        "serve.html",
        access,
        round(service.max_upload_mb * 1e6),
        open_path=HEALTH,
        title="diffjax",
        summary="Describes the change between two images.",
        generate_unique_id_function=lambda route: route.name,
    )
    token = Security(HTTPBearer(scheme_name="token", auto_error=False))  # The guard checks it.

    @app.post(
        "/v1/caption",
        dependencies=[token] if access.token else [],
        responses=schema.caption_responses(service.max_upload_mb),
        openapi_extra=schema.UPLOAD,
    )
    async def caption(request: Request) -> Response:
        """Describes the change between two images."""
        async with service.admitted(request) as (model, images):
            found = await _while_wanted(request, model.caption(*images))
        return JSONResponse(found.to_dict(), headers={schema.DOUBTS: ",".join(model.doubts(found))})

    @app.get(HEALTH, response_model=schema.Health, responses={503: {"model": schema.Health}})
    async def health() -> Response:
        """Whether the model is loaded and compiled."""
        if service.model is None:
            return JSONResponse({"status": "loading"}, 503, _TRY_AGAIN)
        return JSONResponse({"status": "ok"})

    @app.get("/page/about", include_in_schema=False)
    async def about() -> dict[str, Any]:
        facts = {"name": service.name, "max_upload_mb": service.max_upload_mb}
        return facts | {"ready": service.model is not None, "needs_token": bool(access.token)}

    @app.post("/page/pictures", include_in_schema=False)
    async def pictures(request: Request, near: Near = None) -> Response:
        async with service.admitted(request) as (model, images):
            return JSONResponse(await model.pictures(near, *images))

    return app


async def _uploads(request: Request) -> list[Any]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise HTTPException(415, "Send multipart/form-data, with the files `before` and `after`.")
    async with request.form(max_files=8, max_fields=_MOST_BOXES) as form:
        images = [await _upload(form, side) for side in schema.SIDES]
        if others := sorted(form.keys() - {*schema.SIDES, "ignore"}):
            raise HTTPException(422, f"`{others[0]}` is unknown; send `before` and `after`.")
        return [*images, [await _area(part) for part in form.getlist("ignore")]]


async def _upload(form: FormData, side: str) -> io.BytesIO:
    parts = form.getlist(side)
    if len(parts) != 1:
        raise HTTPException(422, f"Send one file as `{side}`; the request has {len(parts)}.")
    if not isinstance(parts[0], UploadFile):
        cause = f"`{side}` is text. Send the image's bytes as a file: curl -F {side}=@FILE"
        raise HTTPException(422, cause)
    return await _content(parts[0], side)


async def _area(part: str | UploadFile) -> Any:
    """Text is always a box, so that a request cannot name one of the server's files."""
    if isinstance(part, UploadFile):
        return await _content(part, "ignore")
    try:
        return box_in(part)
    except SettingsError:
        raise HTTPException(
            422, "`ignore` must be X,Y,WIDTH,HEIGHT, or a mask as a file."
        ) from None


async def _content(part: UploadFile, name: str) -> io.BytesIO:
    image = io.BytesIO(await part.read())
    image.name = name  # by which an error names it
    return image


async def _while_wanted(request: Request, work: Coroutine[Any, Any, Caption]) -> Caption:
    """Clients that give up and ask again would otherwise fill the queue with work for nobody."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        watching.cancel()
