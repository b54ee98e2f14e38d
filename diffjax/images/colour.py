"""Colours as a viewer shows them, whichever profile a file comes with."""

import functools
import io
from typing import Any

from PIL import Image


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Of RGB or CMYK. Like a viewer, it ignores a profile that is damaged or does not fit."""
    if not (profile and (transform := _to_srgb(profile, image.mode))):
        return image if image.mode == "RGB" else image.convert("RGB")
    shown = transform.apply(image)
    shown.info = {name: value for name, value in image.info.items() if name != "icc_profile"}
    return shown


@functools.lru_cache(8)
def _to_srgb(profile: bytes, mode: str) -> Any:
    from PIL import ImageCms

    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in (own.profile.profile_description or "").lower():
            return None
        return ImageCms.buildTransform(own, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
