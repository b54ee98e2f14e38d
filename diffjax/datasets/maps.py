"""The maps among a data set's pairs."""

import contextlib
import statistics
from collections.abc import Sequence

from diffjax.errors import DataError
from diffjax.images import INSTALL_MAPS, Levels, MapFile, can_read_maps, image_size, read_tags
from diffjax.records import Pair

_MOST_SAMPLES = 32


def ground_size(pairs: Sequence[Pair], levels: Levels) -> tuple[float, float] | None:
    """The width and height of a usual after image in metres, if most are maps."""
    sample, sizes = pairs[:: -(-len(pairs) // _MOST_SAMPLES)], []
    for pair in sample:
        if read_tags(pair.after).placement and can_read_maps():
            grid = MapFile(pair.after, levels).grid
            if grid.is_on_earth:
                wide, high = grid.pixel_metres
                sizes.append((wide * grid.size[0], high * grid.size[1]))
    if 2 * len(sizes) <= len(sample):
        return None
    width, height = map(statistics.median, zip(*sizes, strict=True))
    return width, height


def pixel_size(pairs: Sequence[Pair]) -> tuple[float, float]:
    """The width and height of a usual after image."""
    sizes = [image_size(pair.after) for pair in pairs[:: -(-len(pairs) // _MOST_SAMPLES)]]
    width, height = map(statistics.median, zip(*sizes, strict=True))
    return width, height


def ground_warnings(pairs: Sequence[Pair]) -> list[str]:
    apart = []
    for pair in pairs:
        with contextlib.suppress(DataError):  # The check of the images reports it.
            before, after = read_tags(pair.before).placement, read_tags(pair.after).placement
            if before and after and not before.covers_the_ground_of(after):
                apart.append(pair)
    outcome = (
        "Each is compared on its common ground, in the after image's grid; to avoid that,"
        if can_read_maps()
        else f"To compare each on its common ground, {INSTALL_MAPS}; or"
    )
    return [
        f"The two files of {len(apart):,} of the {len(pairs):,} pairs state different origins, "
        f"extents or coordinate systems, such as {pair.before} and {pair.after}. {outcome} cut "
        "both to one grid."
        for pair in apart[:1]
    ]
