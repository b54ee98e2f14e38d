"""The routes behind the review page. A request names a pair by its id, and never by a path."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse

from diffjax.errors import DataError
from diffjax.images.registration import match
from diffjax.runs import names
from diffjax.server.access import Access
from diffjax.server.pictures import Near, shown_pair, thumbnail
from diffjax.server.review import choosing, wordings
from diffjax.server.review.label import Label, Sentence, checked
from diffjax.server.review.scores import scores_of
from diffjax.server.review.session import Session
from diffjax.server.review.sheet import Entry, Sheet
from diffjax.server.review.store import Conflict
from diffjax.server.web import application

_MOST_BYTES = 1_000_000
Ids = Annotated[list[str], Query(alias="id", max_length=200)]


def review_app(session: Session, access: Access) -> FastAPI:
    async def check_project(diffjax_project: Annotated[str, Header()] = "") -> None:
        """A tab can outlive its server, and pairs of two projects can have the same id."""
        if diffjax_project not in ("", session.project):
            cause = "This address now serves another table. Reload the page to review that one."
            raise HTTPException(410, cause)

    app = application(
        "review.html",
        access,
        _MOST_BYTES,
        open_path=f"/{session.report_path}",
        openapi_url=None,
        dependencies=[Depends(check_project)],
    )
    _add_seeing(app, session)
    _add_labelling(app, session)
    _add_training(app, session)
    return app


def _entry(sheet: Sheet, pair: str) -> Entry:
    if pair not in sheet.entries:
        raise HTTPException(404, "This pair is no longer in the table.")
    return sheet.entries[pair]


def _add_seeing(app: FastAPI, session: Session) -> None:
    store, suggestions = session.store, session.suggestions

    def images_of(pair: str) -> tuple[str, ...]:
        with store.current() as sheet:
            return _entry(sheet, pair).images

    @app.get("/api/state")
    def state() -> Response:
        return JSONResponse(session.state())

    @app.get("/api/queue")
    def queue(
        filter: str = "todo", search: str = "", order: Literal["useful", "table"] = "useful"
    ) -> Response:
        if filter not in choosing.FILTERS:
            raise DataError(f"The filter must be one of {', '.join(choosing.FILTERS)}.")
        with store.current() as sheet:
            entries = choosing.chosen(sheet, suggestions.summaries, filter, search)
            labelled = [entry.id for entry in sheet.entries.values() if entry.label.captions]
        ids = [entry.id for entry in entries]
        if order == "useful":
            ids = choosing.most_useful_first(ids, labelled, suggestions.summaries)
        return JSONResponse(ids)

    @app.get("/api/pairs")
    def pairs(ids: Ids) -> Response:
        with store.current() as sheet:
            found = filter(None, map(sheet.entries.get, ids))
            return JSONResponse([session.described(sheet, entry) for entry in found])

    @app.get("/api/pairs/{pair}/pictures")
    def pictures(pair: str, near: Near = None) -> Response:
        version = session.version_of(images := images_of(pair))
        matched = match(suggestions.spec.read_pair(*images), suggestions.align, as_pages=True)
        shown = shown_pair(matched, near)
        return JSONResponse(shown | {"version": version})

    @app.get("/api/pairs/{pair}/thumbnail")
    def small_picture(pair: str) -> Response:
        """The page adds the pair's version to the address, so the browser may keep the answer."""
        content = thumbnail(suggestions.spec.read_pair(*images_of(pair)))
        return Response(content, 200, {"Cache-Control": "private, max-age=600"}, "image/jpeg")

    @app.get("/api/suggestions")
    def known_suggestions(ids: Ids) -> Response:
        with store.current() as sheet:
            entries = list(filter(None, map(sheet.entries.get, ids)))
        return JSONResponse(suggestions.ask(entries))

    @app.post("/api/suggestions/retry", status_code=204)
    def retry() -> None:
        suggestions.use(suggestions.config)


def _add_labelling(app: FastAPI, session: Session) -> None:
    store = session.store

    @app.put("/api/pairs/{pair}")
    def save(
        pair: str,
        seen: Annotated[Label, Body()],
        label: Annotated[Label, Body()],
        action: Annotated[Literal["caption", "no_change", "restore"], Body()] = "caption",
        version: Annotated[str, Body()] = "",
    ) -> Response:
        """`seen` and `version` are what the page showed. Only `restore` leaves `changed` open."""
        with store.current() as sheet:
            if version not in ("", session.version_of(_entry(sheet, pair).images)):
                raise HTTPException(412, "The images have changed. Look at them, and save again.")
            if action == "no_change":
                label = Label((Sentence(wordings.no_change_caption(sheet)),), False)
            label = checked(label)
            if action == "caption" and label.captions and label.changed is None:
                label = replace(label, changed=wordings.states_change(sheet, label.texts))
            try:
                store.save(pair, seen, label)
            except Conflict as conflict:
                raise HTTPException(409, str(conflict)) from None
        with store.current() as sheet:
            return JSONResponse(session.described(sheet, _entry(sheet, pair)))

    @app.get("/api/captions")
    def captions(typed: str = "") -> Response:
        with store.current() as sheet:
            return JSONResponse(wordings.completions(sheet, typed))


def _add_training(app: FastAPI, session: Session) -> None:
    @app.post("/api/training")
    def start() -> dict[str, Any]:
        session.train()
        return session.state()

    @app.delete("/api/training")
    def stop() -> dict[str, Any]:
        session.trainer.stop()
        return session.state()

    @app.get("/api/training/scores")
    def scores() -> dict[str, Any]:
        if not (run := session.trainer.best()):
            raise HTTPException(404, "No model has been trained here yet.")
        return scores_of(run, session.store.output)

    @app.get(f"/{session.report_path}")
    def report() -> Response:
        run = session.trainer.best()
        if not (run and run.has(names.REPORT)):
            raise HTTPException(404, "No model has been trained here yet.")
        # The report brings its own policy. In a sandbox, it cannot act as this page.
        policy = {"Content-Security-Policy": "sandbox allow-scripts"}
        return HTMLResponse((run.path / names.REPORT).read_bytes(), headers=policy)
