"""A pair as the model sees it, in formats that a browser shows."""

import base64
import io
from dataclasses import replace
from typing import Any

from PIL import Image

from diffjax.features.canvas import Canvas, Pictures, Window
from diffjax.features.scenes import Framing

_LONGEST_SIDE = 4096
_MOST_LOSSLESS_PIXELS = 2_200_000  # a screenshot's; PNG is slow for more
_THUMBNAIL_SIDE = 128


def shown_pair(framing: Framing, before: Any, after: Any) -> dict[str, Any]:
    """Each side's `size` is its own, in which boxes are given, even if its picture is smaller."""
    canvas = framing.canvas(before, after)
    window, source = overview(canvas, _LONGEST_SIDE), canvas.source
    own_size = source.before.size if isinstance(source, Pictures) else canvas.size
    return {
        "before": {"url": _data_url(window.before), "size": own_size},
        "after": {"url": _data_url(window.after), "size": canvas.size},
    }


def thumbnail(framing: Framing, before: Any, after: Any) -> bytes:
    canvas = replace(framing, align=False).canvas(before, after)
    return _encoded(overview(canvas, _THUMBNAIL_SIDE).after, "jpeg")


def overview(canvas: Canvas, longest_side: int) -> Window:
    """All of it, for which a vast map is not read whole."""
    return canvas.window((0, 0, *canvas.size), longest_side)


def _data_url(picture: Image.Image) -> str:
    kind = "png" if picture.width * picture.height <= _MOST_LOSSLESS_PIXELS else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(_encoded(picture, kind)).decode()}"


def _encoded(picture: Image.Image, kind: str) -> bytes:
    """Without its colour profile, which the model ignores too."""
    content = io.BytesIO()
    picture.save(content, kind, compress_level=1, quality=92, subsampling=0, icc_profile=None)
    return content.getvalue()
