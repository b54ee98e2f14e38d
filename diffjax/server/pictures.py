"""A pair as the model sees it, in formats that a browser shows."""

import base64
import io
from typing import Any

from PIL import Image

from diffjax.images.pair import ImagePair

_LONGEST_SIDE = 4096
_MOST_LOSSLESS_PIXELS = 2_200_000  # a screenshot's; PNG is slow for more
_THUMBNAIL_SIDE = 128


def shown_pair(pair: ImagePair) -> dict[str, Any]:
    """Each side's `size` is its own, in which boxes are given, even if its picture is smaller."""
    shown = pair.crop(longest_side=_LONGEST_SIDE)
    return {
        "before": {
            "url": _data_url(shown.before),
            "size": (pair.size if pair.motion else pair.layers[0].size),
        },
        "after": {"url": _data_url(shown.after), "size": pair.size},
    }


def thumbnail(pair: ImagePair) -> bytes:
    return _encoded(pair.crop(longest_side=_THUMBNAIL_SIDE).after, "jpeg")


def _data_url(picture: Image.Image) -> str:
    kind = "png" if picture.width * picture.height <= _MOST_LOSSLESS_PIXELS else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(_encoded(picture, kind)).decode()}"


def _encoded(picture: Image.Image, kind: str) -> bytes:
    content = io.BytesIO()
    picture.save(content, kind, compress_level=1, quality=92, subsampling=0, icc_profile=None)
    return content.getvalue()
