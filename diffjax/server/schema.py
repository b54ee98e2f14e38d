"""What /openapi.json says of the service."""

from typing import Any, Literal

from pydantic import BaseModel, Field

DOUBTS = "Diffjax-Doubts"
SIDES = ("before", "after")


class Region(BaseModel):
    kind: Literal["added", "removed", "moved", "altered"]
    box: list[float] = Field(description="x, y, width and height, in the after image's pixels.")
    before_box: list[float] = Field(description="The same in the before image's pixels.")
    score: float = Field(description="0 to 1.")
    phrase: str | None = Field(None, description="What happened there.")
    parts: list[list[float]] | None = Field(None, description="Boxes that cover it more closely.")
    outline: list[list[list[float]]] | None = Field(None, description="Its edge, then its holes.")
    area_m2: float | None = Field(None, description="Within the outline, on a map.")


class Caption(BaseModel):
    """What `diffjax caption --json` prints. What the model cannot give is null."""

    caption: str
    changed: bool = Field(description="Whether anything changed: the verdict.")
    confidence: float | None = Field(description="0 to 1, for ranking; it is no probability.")
    change_probability: float | None = Field(description="The probability that anything changed.")
    unfamiliar: bool | None = Field(description="An image is unlike the training images.")
    alternatives: list[str] = Field(description="Sentences that the model nearly wrote.")
    regions: list[Region] | None = Field(description="The best first; none unless `changed`.")
    wording: str = Field(description="model, endpoint, or measured: put together from the regions.")
    reversed: bool | None = Field(description="The change runs against those of training.")
    aligned: bool | None = Field(None, description="Whether the camera's motion was found.")
    not_compared: list[list[float]] | None = Field(None, description="Ignored, or seen only once.")
    unrelated: bool | None = Field(None, description="Nothing in the two images matches.")
    untrained: bool | None = Field(None, description="No run is behind the caption.")
    before_not_compared: list[list[float]] | None = Field(None, description="Of the before image.")
    sizes: list[list[int]] | None = Field(None, description="Of both images, if they differ.")
    tiles: list["Tile"] | None = Field(None, description="Of a large pair: each tile's caption.")


class Tile(Caption):
    box: list[float] = Field(description="The tile's x, y, width and height.")


class Error(BaseModel):
    error: str = Field(description="The cause.")


class Health(BaseModel):
    status: Literal["ok", "loading"]


# Parameters of the type `UploadFile` would describe themselves, but FastAPI reads them before any
# code of ours runs, and the queue must refuse first.
_FILES = {side: {"type": "string", "format": "binary"} for side in SIDES}
_AREA = {"type": "string", "description": "X,Y,WIDTH,HEIGHT of the after image, or a mask's file."}
_PARTS = _FILES | {"ignore": {"type": "array", "items": _AREA}}
_FORM = {"schema": {"type": "object", "properties": _PARTS, "required": SIDES}}
UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": _FORM}}}


def caption_responses(max_upload_mb: float) -> dict[Any, Any]:
    errors = {
        400: "The body is malformed.",
        401: "The token is missing or wrong.",
        403: "The Host or the Origin is not this server's.",
        408: "The upload stalled.",
        413: f"The request is over {max_upload_mb:g} MB, or its images have too many pixels.",
        415: "The body is not multipart/form-data.",
        422: "An image is missing or cannot be read.",
        503: "The model is loading, or the queue is full. Try again.",
    }
    doubts = {
        "description": "Reasons not to trust the caption, separated by commas.",
        "schema": {"type": "string"},
    }
    described = {status: {"model": Error, "description": text} for status, text in errors.items()}
    return {200: {"model": Caption, "headers": {DOUBTS: doubts}}, **described}
