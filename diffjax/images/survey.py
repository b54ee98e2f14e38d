"""Whether the one scale of a data set suits its images, judged from a sample of them."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.errors import DataError
from diffjax.images.files import is_file, name_of
from diffjax.images.levels import DEFAULT_LEVELS, Levels, range_flag
from diffjax.images.loading import open_image
from diffjax.images.map_file import MapFile, can_read_maps
from diffjax.images.memory import array_raster, pillow_values
from diffjax.images.problems import ImageError, explained
from diffjax.images.raster import Raster
from diffjax.images.types import ImageRef

_FEWEST_FILES, _MOST_FILES, _ENOUGH_PIXELS = 4, 32, 8_000_000
_MOST_VALUES_PER_FILE = 1_000_000
# As shares of the scale: 12 bits in 16 are black, and 14 bits are dark.
_BLACK, _DARK = 1 / 15, 1 / 4
# As shares of the values. A user who gives a range often means to cut off clouds or glare.
_CLIPPED_BY_DEFAULT, _CLIPPED_BY_CHOICE = 0.01, 0.25


@dataclass(frozen=True)
class _Reading:
    name: str
    scale: tuple[float, float]
    low: float
    high: float
    is_dark: bool
    is_black: bool
    is_clipped: bool
    doubt: str


def suited_levels(images: Sequence[Any], levels: Levels) -> Levels:
    """With one range for both images of a pair, if the usual one would leave them dark."""
    readings = [_reading(image, levels)[0] for image in images]
    low, high = _extremes(readings)
    if not levels.value_range and all(r.is_dark for r in readings) and high > max(low, 0):
        return replace(levels, value_range=range_flag(low, high).partition("=")[2])
    black, white = readings[0].scale
    if levels.value_range and low < high and (all(r.is_black for r in readings) or low >= white):
        raise DataError(
            f"{readings[0].name} and {readings[1].name} show nothing if {black:g} is black and "
            f"{white:g} is white. They hold {low:g} to {high:g}; give {range_flag(low, high)}."
        )
    return levels


def level_warnings(
    refs: Iterable[ImageRef], levels: Levels = DEFAULT_LEVELS, suits_itself: bool = False
) -> list[str]:
    """Sentences on images that come out black, clipped or otherwise misread under `levels`.

    With `suits_itself`, each pair is going to get `suited_levels`.
    """
    readings = list(_sample(refs, levels))

    def counted(some: list[_Reading]) -> str:
        return f"{len(some)} of {len(readings)} sampled images, such as {some[0].name}"

    warnings = []
    for black, white in dict.fromkeys(reading.scale for reading in readings):
        alike = [reading for reading in readings if reading.scale == (black, white)]
        faults = {"come out clipped": [reading for reading in alike if reading.is_clipped]}
        if all(r.is_dark for r in alike) and not all(r.is_black for r in alike):
            faults["come out dark"] = alike
        else:
            faults["come out all black, or nearly"] = [r for r in alike if r.is_black]
        for fault, some in faults.items():
            if some and not (suits_itself and some[0].is_dark and not levels.value_range):
                warnings.append(
                    f"{counted(some)}, {fault}: {black:g} is black and {white:g} is white, "
                    f"and {_findings(some, alike)}."
                )
    for doubt in dict.fromkeys(reading.doubt for reading in readings if reading.doubt):
        warnings.append(f"In {counted([r for r in readings if r.doubt == doubt])}, {doubt}.")
    return warnings


def _findings(faulty: list[_Reading], alike: list[_Reading]) -> str:
    low, high = _extremes(faulty)
    if low == high == 0:
        return "they hold only zeros or no data; check those files"
    found = f"their values run from {low:g} to {high:g}"
    if all(r.is_dark for r in alike) or any(r.is_clipped for r in faulty):
        return f"{found}; give the range of the whole data set: {range_flag(*_extremes(alike))}"
    return f"{found}; the others are brighter, so no --value_range suits all; check those files"


def _extremes(readings: list[_Reading]) -> tuple[float, float]:
    return min(reading.low for reading in readings), max(reading.high for reading in readings)


def _sample(refs: Iterable[ImageRef], levels: Levels) -> Iterator[_Reading]:
    paths = [ref for ref in dict.fromkeys(refs) if isinstance(ref, Path)]
    # Not every nth file, which could be the before images alone.
    chosen = random.Random(0).sample(paths, min(len(paths), _MOST_FILES))
    pixels = 0
    for count, path in enumerate(chosen, 1):
        try:
            reading, its_pixels = _reading(path, levels)
        except ImageError:
            continue  # `check_images` reports it
        yield reading
        pixels += its_pixels
        if count >= _FEWEST_FILES and pixels > _ENOUGH_PIXELS:
            return


def _reading(image: Any, levels: Levels) -> tuple[_Reading, int]:
    """With the number of pixels that were read."""
    if not is_file(image):
        with explained(name := "the image array"):
            values = pillow_values(image) if isinstance(image, Image.Image) else np.asarray(image)
            return _measure(name, array_raster(values, levels), levels), 0
    with open_image(image) as file:
        placement = file.tags.placement
        is_vast = placement and math.prod(placement.size) > _ENOUGH_PIXELS and can_read_maps()
        raster = MapFile(image, levels).sample if is_vast else file.raster(levels)
        return _measure(name_of(image), raster, levels), raster.values[..., 0].size


def _measure(name: str, raster: Raster, levels: Levels) -> _Reading:
    shown = raster.shown_bands(levels)
    black, white = raster.scale(levels)
    span = white - black
    is_given = raster.given_scale(levels) is not None
    is_ordinary = shown.dtype == np.uint8 and not is_given
    if is_ordinary:
        low, high, clipped = float(shown.min()), float(shown.max()), 0.0
    else:
        step = int(np.ceil(np.sqrt(shown.size / _MOST_VALUES_PER_FILE)))
        thinned = shown[::step, ::step]
        values = thinned[raster.valid(thinned)].astype(np.float64)
        # Neither an empty background nor a few hot pixels say which scale the rest is on.
        signal = values[values != 0] if values.any() else np.zeros(1)
        bulk_high = np.quantile(signal, 0.999, method="lower")
        has_hot_pixels = signal.max() > 2 * abs(bulk_high)
        low = float(values.min()) if values.size else 0.0
        high = float(bulk_high if has_hot_pixels else signal.max())
        below = black - 0.1 * span if is_given else -0.02 * max(min(high, white), 1)
        outside = (signal < below) | (signal > white + 0.1 * span)
        clipped = float(outside.mean()) if values.any() else 0.0
    is_clipped = clipped > (_CLIPPED_BY_CHOICE if is_given else _CLIPPED_BY_DEFAULT)
    brightness = (high - black) / span
    return _Reading(
        name,
        (black, white),
        low,
        high,
        is_dark=brightness <= (_BLACK if is_ordinary or is_given else _DARK),
        is_black=brightness <= _BLACK,
        is_clipped=is_clipped,
        doubt=raster.doubt,
    )
