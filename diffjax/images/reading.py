"""The first step: two files, arrays or maps become an `ImagePair`."""

from collections.abc import Callable
from typing import Any

from PIL import Image

from diffjax.images import Levels, in_memory, is_file, load_image, name_of, read_tags, valid_pixels
from diffjax.images.ground import are_maps, map_pair
from diffjax.images.layers import Picture
from diffjax.images.pair import ImagePair


def read_pair(
    before: Any, after: Any, levels: Levels, load: Callable[[Any, Levels], Image.Image] = load_image
) -> ImagePair:
    """Two maps are laid on their common ground, and read only box by box."""
    before, after = (in_memory(x) if hasattr(x, "read") else x for x in (before, after))
    if are_maps(before, after):
        return map_pair(before, after, levels)

    def picture(image: Any) -> Picture:
        pixels = load(image, levels)
        return Picture(
            pixels, valid_pixels(image, levels) if read_tags(image).may_lack_data else None
        )

    are_files = is_file(before) and is_file(after)
    names = f"{name_of(before)} and {name_of(after)}" if are_files else ImagePair.names
    return ImagePair((picture(before), picture(after)), (before, after), names)
