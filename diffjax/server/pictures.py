"""The user's own two images, in formats that a browser shows."""

import io
import math
from typing import Annotated, Any

import numpy as np
from fastapi import Query

from diffjax.images.geometry import clipped
from diffjax.images.inline import data_url
from diffjax.images.pair import ImagePair
from diffjax.images.view import close_up_frames, picture_of

_MOST_PIXELS, _LONGEST_SIDE = 4096**2, 32_000  # which every browser can decode
_MOST_LOSSLESS_PIXELS = 2_200_000  # of a photograph; PNG is slow for more
_THUMBNAIL_SIDE = 128

Near = Annotated[list[int] | None, Query(min_length=8, max_length=8)]
"""A region's box in the before image, and then that in the after image."""


def shown_pair(pair: ImagePair, near: list[int] | None = None) -> dict[str, Any]:
    """Each side's `frame` is what its picture shows, in the image's own pixels.

    `laid` takes those of the before image to the after image's, and `zoom` only to their scale.
    """
    frames, sides = list(pair.own_extents), []
    if near:
        boxes = zip(np.reshape(near, (2, 4)), pair.own_layers, strict=True)
        frames = close_up_frames(pair, [clipped(box, layer.size) for box, layer in boxes])
    for layer, frame in zip(pair.own_layers, frames, strict=True):
        pixels = math.prod(frame[2:])
        zoom = min(math.sqrt(_MOST_PIXELS / pixels), _LONGEST_SIDE / max(frame[2:]))
        kind = "png" if pair.is_page or pixels <= _MOST_LOSSLESS_PIXELS else "jpeg"
        picture = picture_of(layer, frame, zoom)
        url = data_url(picture, kind, compress_level=1, quality=92, subsampling=0)
        sides.append({"url": url, "frame": frame, "size": layer.size})
    laid = np.linalg.inv(pair.to_before.matrix)
    zoom = laid[0, 0] if pair.is_page else frames[1][2] / frames[0][2]
    return {"before": sides[0], "after": sides[1], "laid": laid.tolist(), "zoom": zoom}


def thumbnail(pair: ImagePair) -> bytes:
    pair.crop(longest_side=_THUMBNAIL_SIDE).after.save(content := io.BytesIO(), "jpeg", quality=92)
    return content.getvalue()
