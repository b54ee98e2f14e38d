"""A pair as the model sees it, in formats that a browser shows."""

import base64
import io
from typing import Any

from PIL import Image

from diffjax.features.scenes import Framing

_LONGEST_SIDE = 4096
_MOST_LOSSLESS_PIXELS = 2_200_000  # a screenshot's; PNG is slow for more
_THUMBNAIL = (112, 112)


def shown_pair(framing: Framing, before: Any, after: Any) -> dict[str, Any]:
    """Each side's `size` is its own, in which boxes are given, even if its picture is smaller."""
    before, after, _ = framing.pictures(before, after)
    return {"before": _shown(before), "after": _shown(after)}


def thumbnail(framing: Framing, image: Any) -> bytes:
    picture = framing.spec.picture(image)
    picture.thumbnail(_THUMBNAIL)
    return _encoded(picture, "jpeg")


def _shown(picture: Image.Image) -> dict[str, Any]:
    size = picture.size
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    kind = "png" if picture.width * picture.height <= _MOST_LOSSLESS_PIXELS else "jpeg"
    content = base64.b64encode(_encoded(picture, kind)).decode()
    return {"url": f"data:image/{kind};base64,{content}", "size": size}


def _encoded(picture: Image.Image, kind: str) -> bytes:
    """Without its colour profile, which the model ignores too."""
    content = io.BytesIO()
    picture.save(content, kind, compress_level=1, quality=92, subsampling=0, icc_profile=None)
    return content.getvalue()
