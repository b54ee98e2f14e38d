"""What /openapi.json says of the service."""

from typing import Any, Literal

from fastapi import FastAPI
from pydantic import BaseModel, Field

DOUBTS = "Diffjax-Doubts"


class Region(BaseModel):
    box: list[float] = Field(description="x, y, width and height, in the after image's pixels.")
    score: float = Field(description="0 to 1.")


class Caption(BaseModel):
    """What `diffjax caption --json` prints. What the model cannot give is null."""

    caption: str
    changed: bool = Field(description="The verdict.")
    confidence: float | None = Field(description="0 to 1, for ranking; it is no probability.")
    change_probability: float | None = Field(description="The probability that anything changed.")
    unfamiliar: bool | None = Field(description="An image is unlike the training images.")
    alternatives: list[str] = Field(description="Sentences that the model nearly wrote.")
    regions: list[Region] | None = Field(description="What changed, the best first.")
    reversed: bool | None = Field(description="The change runs against those of training.")
    aligned: bool | None = Field(None, description="With --align: whether that succeeded.")
    tiles: list["Tile"] | None = Field(None, description="With --tile: each square's own caption.")


class Tile(Caption):
    box: list[float] = Field(description="The square's x, y, width and height.")


class Error(BaseModel):
    error: str = Field(description="The cause.")


class Health(BaseModel):
    status: Literal["ok", "loading"]


HEALTH: dict[str, Any] = {
    "operation_id": "health",
    "summary": "Whether the model is loaded and compiled",
    "responses": {
        200: {"model": Health, "description": "Ready."},
        503: {"model": Health, "description": "Not yet."},
    },
}


def caption(max_upload_mb: float, needs_token: bool) -> dict[str, Any]:
    errors = {
        400: "The body is malformed.",
        401: "The token is missing or wrong.",
        403: "The Host or the Origin is not this server's.",
        408: "The upload stalled.",
        413: f"The request is over {max_upload_mb:g} MB.",
        415: "The body is not multipart/form-data.",
        422: "An image is missing or cannot be read.",
        503: "The model is loading, or the queue is full. Try again.",
    }
    doubts = {
        "description": "Reasons not to trust the caption, separated by commas.",
        "schema": {"type": "string"},
    }
    files = dict.fromkeys(("before", "after"), {"type": "string", "format": "binary"})  # noqa: RUF024
    form = {"schema": {"type": "object", "properties": files, "required": list(files)}}
    return {
        "operation_id": "caption",
        "summary": "Describe the change between two images",
        "responses": {
            200: {"model": Caption, "description": "The caption.", "headers": {DOUBTS: doubts}},
            **{status: {"model": Error, "description": text} for status, text in errors.items()},
        },
        "openapi_extra": {
            "requestBody": {"required": True, "content": {"multipart/form-data": form}},
            "security": [{"token": []}] * needs_token,
        },
    }


def add_bearer_token(app: FastAPI) -> None:
    """FastAPI cannot see it, since the guard checks it before any route."""
    described = app.openapi()
    described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    app.openapi = lambda: described  # type: ignore[method-assign]
