"""The marks on the cubes: logo files where the user has them, otherwise lettering of our own."""

import functools
import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from diffjax.errors import DataError
from diffjax.images import load_image
from diffjax.worlds.blocks.names import LOGOS

SIZE = 64
# fmt: off
_LETTERS = (
    "A", "BMW", "BK", "CC", "E", "H", "HP", "M", "MB", "N",
    "P", "SH", "SRI", "SB", "SA", "T", "TX", "TY", "TW", "U",
)
# fmt: on


@dataclass(frozen=True)
class Marks:
    """One grey image a block, white where there is no ink."""

    digest: str
    description: str
    images: tuple[Image.Image, ...] = field(compare=False, repr=False)


def _marks(description: str, images: list[Image.Image]) -> Marks:
    digest = hashlib.sha256(b"".join(image.tobytes() for image in images)).hexdigest()
    return Marks(digest, description, tuple(images))


def _lettering(text: str, size: tuple[int, int]) -> Image.Image:
    canvas = Image.new("L", (4 * SIZE, 2 * SIZE))
    font = ImageFont.load_default(SIZE)
    ImageDraw.Draw(canvas).text((8, 8), text, 255, font, stroke_width=2)
    return canvas.crop(canvas.getbbox()).resize(size, Image.Resampling.LANCZOS)


def _lettered_mark(text: str, style: int) -> Image.Image:
    """Plain, white on black, on a disc, or between bars: initials alone look too much alike."""
    ink = Image.new("L", (SIZE, SIZE), 255 if style == 1 else 0)
    draw = ImageDraw.Draw(ink)
    if style == 2:
        draw.ellipse((0, 0, SIZE, SIZE), 255)
    elif style == 3:
        draw.rectangle((0, 0, SIZE, 8), 255)
        draw.rectangle((0, SIZE - 9, SIZE, SIZE), 255)
    width, height = ((54, 52), (52, 46), (44, 36), (54, 34))[style]
    corner = ((SIZE - width) // 2, (SIZE - height) // 2)
    ink.paste(0 if style in (1, 2) else 255, corner, _lettering(text, (width, height)))
    return ImageOps.invert(ink)


@functools.cache
def lettered_marks() -> Marks:
    images = [_lettered_mark(text, i % 4) for i, text in enumerate(_LETTERS)]
    return _marks("lettered marks in place of the logos", images)


@functools.cache
def digit_marks() -> Marks:
    return _marks("digits", [_lettered_mark(str(i + 1), 0) for i in range(len(LOGOS))])


def logo_marks(folder: Path) -> Marks:
    """Reads adidas.png, burgerking.png and so on; case, spaces and dashes do not matter."""

    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.lower()))

    files = {plain(path.stem): path for path in sorted(folder.iterdir())}
    missing = [f"{plain(name)}.png" for name in LOGOS if plain(name) not in files]
    if missing:
        raise DataError(
            f"{folder} lacks {', '.join(missing)}. Add the missing logos, or move the folder "
            "away to use lettered marks."
        )
    images = [load_image(files[plain(name)]).convert("L") for name in LOGOS]
    return _marks("logos", [mark.resize((SIZE, SIZE), Image.Resampling.LANCZOS) for mark in images])
