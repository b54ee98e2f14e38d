"""Reading a pair so that no difference between its files is lost on the way.

A trained run reads every image as it did in training. Without one, the two images are all that
matters, and so they can choose their own scale and backdrop.
"""

import filecmp
import functools
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops

from diffjax.errors import DataError
from diffjax.images import Levels, in_memory, is_file, level_warnings, name_of
from diffjax.images.layers import Picture, StoredPicture
from diffjax.images.loading import has_plain_bytes, later_frames, load_image, open_image
from diffjax.images.pair import ImagePair
from diffjax.images.pillow_file import PillowFile
from diffjax.images.raster import OPACITY
from diffjax.images.reading import read_pair
from diffjax.images.survey import suited_levels

_BACKDROPS = np.array([(255, 255, 255), (0, 0, 0), (128, 128, 128), (255, 0, 255), (0, 255, 0)])
_STANDS_OUT = 60  # levels, of 255


def read_whole(before: Any, after: Any, levels: Levels) -> ImagePair:
    before, after = (in_memory(x) if hasattr(x, "read") else x for x in (before, after))
    if not all(map(has_plain_bytes, (before, after))):
        levels = suited_levels((before, after), levels)
    if _is_one_content(before, after):
        return _one_picture_twice(before, after, levels)
    if later_frames(before, levels) != later_frames(after, levels):
        names = " and ".join(name_of(x) if is_file(x) else "an image" for x in (before, after))
        raise DataError(
            f"{names} differ after their first frame or page, and only that is compared. Save each "
            "as a file of its own; if a TIFF's pages are its bands, choose them with --bands."
        )
    pair = read_pair(before, after, levels, _loaded)
    old, new = pair.layers
    if not (isinstance(old, Picture) and isinstance(new, Picture)):
        return pair
    images = _over_one_backdrop(old.image, new.image)
    is_same = (
        images[0].size == images[1].size
        and not ImageChops.difference(images[0], images[1]).getbbox()
    )
    old, new = replace(old, image=images[0]), replace(new, image=images[1])
    return replace(pair, layers=(new if is_same and old.valid is None else old, new))


def reading_warnings(images: Iterable[Path], levels: Levels) -> list[str]:
    """Only of what `read_whole` cannot put right."""
    return level_warnings(
        [x for x in images if x.suffix.lower() != ".png"], levels, suits_itself=True
    )


def _one_picture_twice(before: Any, after: Any, levels: Levels) -> ImagePair:
    """It is decoded only if it is shown."""
    with open_image(after) as file:
        file.require_readable(levels)
        size, is_tiff = file.size, not isinstance(file, PillowFile)
    load = functools.cache(lambda: _loaded(after, levels))
    if is_tiff:
        return read_pair(before, after, levels, lambda *_: load())
    picture = StoredPicture(after, lambda _: load(), lambda _: size)
    return ImagePair((picture, picture), (before, after), f"{before} and {after}")


def _loaded(image: Any, levels: Levels) -> Image.Image:
    if is_file(image) and levels == Levels():
        with open_image(image) as file:
            if isinstance(file, PillowFile) and (picture := file.plain_png()):
                return picture
    return load_image(image, levels)


def _is_one_content(before: Any, after: Any) -> bool:
    are_paths = all(
        isinstance(x, str | os.PathLike) and os.access(x, os.R_OK) for x in (before, after)
    )
    filecmp.clear_cache()
    return are_paths and filecmp.cmp(before, after, shallow=False)


def _over_one_backdrop(*images: Image.Image) -> list[Image.Image]:
    """Over white, a white icon would vanish, and a clear ground look like a white one."""
    if images[0].info.get(OPACITY) == images[1].info.get(OPACITY):
        return list(images)
    pixels = [np.asarray(image) for image in images]
    opacities = [np.asarray(x.info.get(OPACITY) or Image.new("L", x.size, 255)) for x in images]
    if opacities[0].shape == opacities[1].shape:
        counted = [(own > 127) & (own != other) for own, other in (opacities, opacities[::-1])]
    else:
        counted = [own > 127 for own in opacities]
    colours = np.concatenate([x[where] for x, where in zip(pixels, counted, strict=True)])
    colours = colours[:: len(colours) // 10_000 + 1]
    hidden = (np.abs(colours[:, None] - _BACKDROPS[None]).max(-1) < _STANDS_OUT).sum(0)
    darkening = (255 - _BACKDROPS[hidden.argmin()]).astype(np.float32)[None, None]
    return [
        Image.fromarray(
            np.rint(x - (1 - own[..., None] / np.float32(255)) * darkening)
            .clip(0, 255)
            .astype(np.uint8)
        )
        for x, own in zip(pixels, opacities, strict=True)
    ]
