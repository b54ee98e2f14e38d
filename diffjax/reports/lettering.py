"""Text in a picture: a font that has its characters, and lines that fit."""

import logging
import re
from contextlib import suppress

from PIL import ImageFont

# Pillow's own font comes first, so that English looks the same everywhere; it has little else.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "Arial Unicode.ttf",
    "arial.ttf",
    "msyh.ttc",
)

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def font_for(text: str, size: int) -> Font:
    fonts = [ImageFont.load_default(size)]
    for name in () if text.isascii() else _SYSTEM_FONTS:
        with suppress(OSError):  # not installed
            fonts.append(ImageFont.truetype(name, size))
    font = min(fonts, key=lambda font: len(_missing_characters(text, font)))
    if missing := _missing_characters(text, font):
        logging.getLogger(__name__).warning(
            "No installed font has %s, so the picture shows boxes there. Install DejaVu Sans or "
            "Noto Sans CJK; report.html uses the browser's fonts.",
            ", ".join(map(repr, missing[:5])),
        )
    return font


def _missing_characters(text: str, font: Font) -> list[str]:
    placeholder = bytes(font.getmask("\U0010ffff"))  # not a character, so no font has it
    unusual = (character for character in dict.fromkeys(text) if not character.isascii())
    return [character for character in unusual if bytes(font.getmask(character)) == placeholder]


def wrapped(text: str, font: Font, width: int) -> list[str]:
    """Breaks at spaces, or anywhere in a run too long for a line, as in scripts without spaces."""
    lines = [""]
    for word in re.findall(r"\S+\s*", text):
        for piece in [word] if font.getlength(word) <= width else word:
            if font.getlength((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return lines
