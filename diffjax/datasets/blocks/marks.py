"""The marks on the cubes: logo files where the user has them, otherwise lettering of our own."""

import functools
import hashlib
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from diffjax.datasets.blocks.names import LOGOS
from diffjax.errors import DataError
from diffjax.files.columns import plain
from diffjax.images import load_image

SIZE = 64
# Names that share an initial are neighbours in LOGOS, and so get different frames.
_FRAMES = ("plain", "negative", "disc", "bars", "ring", "posts", "corners")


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


def _lettered_mark(text: str, frame: str) -> Image.Image:
    """One large letter in a frame: at 18 pixels, several letters blur into each other."""
    ink = Image.new("L", (SIZE, SIZE), 255 if frame == "negative" else 0)
    draw, last, edge = ImageDraw.Draw(ink), SIZE - 1, SIZE // 7
    if frame in ("disc", "ring"):
        draw.ellipse((0, 0, last, last), 255 if frame == "disc" else 0, outline=255, width=5)
    for near, far in ((0, edge), (last - edge, last)):
        if frame == "bars":
            draw.rectangle((0, near, last, far), 255)
        elif frame == "posts":
            draw.rectangle((near, 0, far, last), 255)
        elif frame == "corners":
            draw.circle((0 if near == 0 else last,) * 2, 2 * edge, 255)
    side = 50 if frame in ("plain", "negative") else 36
    corner = ((SIZE - side) // 2,) * 2
    ink.paste(0 if frame in ("negative", "disc") else 255, corner, _lettering(text, (side, side)))
    return ImageOps.invert(ink)


@functools.cache
def lettered_marks() -> Marks:
    images = [_lettered_mark(name[0].upper(), frame) for name, frame in zip(LOGOS, cycle(_FRAMES))]
    return _marks("lettered marks in place of the logos", images)


@functools.cache
def digit_marks() -> Marks:
    return _marks("digits", [_lettered_mark(str(i + 1), "plain") for i in range(len(LOGOS))])


@functools.cache
def blank_marks() -> Marks:
    return _marks("no marks", [Image.new("L", (SIZE, SIZE), 255)] * len(LOGOS))


def logo_marks(folder: Path) -> Marks:
    """Reads adidas.png, burgerking.png and so on; case, spaces and dashes do not matter."""
    files = {plain(path.stem): path for path in sorted(folder.iterdir())}
    missing = [f"{plain(name)}.png" for name in LOGOS if plain(name) not in files]
    if missing:
        raise DataError(
            f"{folder} lacks {', '.join(missing)}. Add the missing logos, or move the folder "
            "away to use lettered marks."
        )
    images = [load_image(files[plain(name)]).convert("L") for name in LOGOS]
    return _marks("logos", [mark.resize((SIZE, SIZE), Image.Resampling.LANCZOS) for mark in images])
