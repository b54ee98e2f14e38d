"""Whether two pictures fit in memory, judged before either is decoded."""

import contextlib
import math
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.images.files import is_file, name_of
from diffjax.images.loading import open_image
from diffjax.images.pillow_file import PillowFile, pillow_image

HEAVY = 2**25  # pixels of a pair, above which it is compared alone
_BYTES_A_PIXEL = 24  # of either image, while they are compared
_LIBRARIES = 2**30  # bytes of addresses that they take, beyond what is resident
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def pixels_of(*images: Any, with_maps: bool = False) -> int:
    """From the files' headers. A map is read box by box, and so takes no memory to speak of."""
    total = 0
    for image in images:
        is_stream = hasattr(image, "read") and not getattr(image, "seekable", bool)()
        with contextlib.suppress(DataError):  # Reading it will say what is wrong.
            if is_file(image) and not is_stream:
                with open_image(image) as file:
                    if place := file.tags.placement:
                        total += with_maps * math.prod(place.size)
                    elif isinstance(file, PillowFile):
                        total += math.prod(pillow_image(file.file).size)
                    else:
                        total += math.prod(file.size)
    return total


def is_heavy(pair: Any) -> bool:
    """Anything but two images is not, since it is read already or will be refused."""
    return isinstance(pair, tuple | list) and pixels_of(*pair[:2]) > HEAVY


def require_memory(before: Any, after: Any, pixels: int) -> None:
    if pixels > HEAVY and (needed := _BYTES_A_PIXEL * pixels) > (free := _free_bytes()):
        raise DataError(
            f"{name_of(before)} and {name_of(after)} have {pixels:,} pixels. Comparing them takes "
            f"{needed / 1e9:.1f} GB of memory, and {max(0, free) / 1e9:.1f} GB are free. "
            "Scale them down, cut them into parts, or make GeoTIFFs, which are read in tiles."
        )


def _free_bytes() -> int:
    """With what this process holds, which it has mostly freed for use again."""
    import psutil

    process = psutil.Process()
    limits = [psutil.virtual_memory().available + process.memory_info().rss]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap)
    with contextlib.suppress(OSError, ValueError):  # There is none, or it reads "max".
        limits.append(int(_CONTAINER_LIMIT.read_bytes()))
    return min(limits) - _LIBRARIES
