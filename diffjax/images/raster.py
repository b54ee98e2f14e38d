"""Bands of numbers, and how they become a picture."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps

from diffjax.images.colour import in_srgb
from diffjax.images.levels import Levels, range_flag
from diffjax.images.problems import Unusable

OPACITY = "diffjax_opacity"  # in a picture's `info`, once it is laid over white
Alpha = Literal["", "straight", "premultiplied"]


@dataclass(frozen=True)
class Raster:
    """An image's values as they were stored, and what is known of their meaning."""

    values: np.ndarray  # [height, width, bands]
    colours: int  # how many leading bands are the picture: 1, 3, or 0 if only --bands can say
    alpha: Alpha = ""  # whether the band after those is opacity
    orientation: int = 1  # as in EXIF
    no_data: float | None = None
    white: int | None = None  # replaces the default of the values' type
    doubt: str = ""  # what may be misread unless --bands is given
    inverted: bool = False  # 0 is white
    mask: np.ndarray | None = None  # [height, width]: false where the file says it has no data
    order: tuple[int, ...] = ()  # the red, green and blue bands, unless they lead in that order
    entries: np.ndarray | None = None  # [height, width]: each pixel's place in a palette

    @classmethod
    def plain(cls, values: np.ndarray, orientation: int = 1, white: int | None = None) -> "Raster":
        """Grey or RGB, each with or without opacity."""
        values = np.atleast_3d(values)
        bands = values.shape[2]
        colours = {1: 1, 2: 1, 3: 3, 4: 3}.get(bands, 0)
        return cls(values, colours, "straight" if bands in (2, 4) else "", orientation, None, white)

    def shown_bands(self, levels: Levels) -> np.ndarray:
        bands = self.shown_indices(levels)
        return self.values[..., slice(len(bands)) if bands in ([0], [0, 1, 2]) else bands]

    def shown_indices(self, levels: Levels) -> list[int]:
        count, chosen = self.values.shape[2], levels.band_indices or list(self.order)
        if chosen and max(chosen) >= count:
            bands = "1 band" if count == 1 else f"{count} bands"
            raise Unusable(f"has {bands}, too few for --bands={levels.bands}")
        if not chosen and not self.colours:
            example = "4,3,2" if count > 3 else "1"
            raise Unusable(
                f"has {count} bands; choose three for red, green and blue, or one for grey, "
                f"as in --bands={example}"
            )
        return chosen or list(range(self.colours))

    def valid(self, values: np.ndarray) -> np.ndarray:
        """Where `values` holds a measurement, and no mark for a missing one."""
        finite = np.isfinite(values)
        with np.errstate(over="ignore"):
            return finite if self.no_data is None else finite & (values != self.no_data)

    def valid_pixels(self, levels: Levels) -> np.ndarray:
        """[height, width]. One band alone may hold the mark by chance, as pure red holds 255."""
        shown = self.shown_bands(levels)
        valid = self.valid(shown).any(axis=2) & np.isfinite(shown).all(axis=2)
        return valid if self.mask is None else valid & self.mask

    def given_scale(self, levels: Levels) -> tuple[float, float] | None:
        """A range that 8 bits cannot hold is meant for the data set's deeper images only."""
        scale = levels.black_and_white
        if scale and self.values.dtype == np.uint8 and not all(end in range(256) for end in scale):
            return None
        return scale

    def scale(self, levels: Levels) -> tuple[float, float]:
        """Black and white. A picture's own range would invent differences between two images."""
        return self.given_scale(levels) or (0, self.white or white_of(self.values.dtype))

    def picture(self, levels: Levels) -> Image.Image:
        self.require_scale(levels)
        return self.unchecked_picture(levels)

    def unchecked_picture(self, levels: Levels) -> Image.Image:
        """For a small part of an image, which says too little about the scale of the whole."""
        shown, scale = self.shown_bands(levels), self.scale(levels)
        is_given = self.given_scale(levels) is not None
        # Pillow keeps the high byte of 16-bit colour, and a TIFF should equal the same PNG.
        high_byte = not (is_given or self.white) and shown.shape[2] == 3
        colour = _to_bytes(shown, *scale, high_byte)
        colour = 255 - colour if self.inverted else colour
        if self.no_data is not None:
            colour = colour * self.valid(shown).any(axis=2, keepdims=True)
        layers = [colour]
        mode = "RGB" if shown.shape[2] == 3 else "L"
        if self.alpha and not levels.bands:
            opacity = self.values[..., self.colours, None]
            if opacity.dtype in (np.uint8, np.uint16):
                scale = 0, white_of(opacity.dtype)
            layers.append(_to_bytes(opacity, *scale, high_byte))
            mode += "A" if self.alpha == "straight" else "a"
        image = Image.frombytes(mode, shown.shape[1::-1], np.dstack(layers).tobytes())
        return upright_rgb(upright(image.convert(mode.upper()), self.orientation))

    def require_scale(self, levels: Levels) -> None:
        """Overshoot and stray pixels are clipped, but data on another scale would be lost."""
        shown, white = self.shown_bands(levels), self.scale(levels)[1]
        if self.given_scale(levels) or shown.dtype in (bool, np.uint8, np.uint16):
            return
        valid = self.valid(shown)
        if not valid.any():
            return
        low, high = float(shown[valid].min()), float(shown[valid].max())
        far = valid & ((shown < -0.02 * max(min(high, white), 1)) | (shown > 2.0 * white))
        if far.any(axis=2).sum() > max(1, valid.any(axis=2).sum() / 10):
            raise Unusable(
                f"has values from {low:g} to {high:g}, but 0 is black and {white:g} is white; "
                f"give the range of all your images, such as {range_flag(low, high)}"
            )


def white_of(dtype: np.dtype) -> int:
    return 1 if dtype.kind in "bf" else 255 if dtype.itemsize == 1 else 65535


def outnumber(these: np.ndarray, those: np.ndarray, if_close: str) -> bool:
    """Whether one mask holds clearly more pixels than the other.

    One pixel moves the lead by at most 2, so refusing a gap that wide keeps it from turning one
    answer into the other.
    """
    lead = int(these.sum()) - int(those.sum())
    if lead in (2, 3):
        raise Unusable(if_close)
    return lead > 3


def upright(image: Image.Image, orientation: int) -> Image.Image:
    """Turns the image itself, by an orientation as EXIF numbers them."""
    if orientation != 1:
        image.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(image, in_place=True)
    return image


def upright_mask(mask: np.ndarray, orientation: int) -> np.ndarray:
    return np.asarray(upright(Image.fromarray(mask), orientation))


def upright_rgb(image: Image.Image) -> Image.Image:
    """An 8-bit image with its EXIF rotation applied and any transparency over white.

    It may be the same one, turned in place.
    """
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    if profile and image.mode == "CMYK":
        return in_srgb(image, profile)
    if image.has_transparency_data:
        clear = image if image.mode == "RGBA" else image.convert("RGBA")
        if (opacity := clear.getchannel("A")).getextrema() != (255, 255):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), clear).convert(
                "RGB"
            )
            image.info[OPACITY] = opacity
    return in_srgb(image if image.mode == "RGB" else image.convert("RGB"), profile)


def _to_bytes(values: np.ndarray, black: float, white: float, high_byte: bool) -> np.ndarray:
    if values.dtype == np.uint8 and (black, white) == (0, 255):
        return values
    if values.dtype == np.uint16 and high_byte:
        return (values >> 8).astype(np.uint8)
    with np.errstate(over="ignore", invalid="ignore"):  # marks for no data can be vast
        above_black = values.astype(np.float64) - black if black else values
        scaled = above_black.astype(np.float32) * (255 / (white - black))
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255)).astype(np.uint8)
