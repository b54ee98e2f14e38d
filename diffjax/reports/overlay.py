"""A pair, its caption, its changed regions and the model's attention, as one picture."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from diffjax.records import Box, Caption, Result
from diffjax.reports.heat import PALETTE, caption_heat

_PANEL_WIDTH, _TALLEST_PANEL = 560, 560
_MARGIN, _GAP = 32, 16
_CAPTION_SIZE, _CAPTION_LINE, _LABEL_SIZE, _LABEL_LINE = 32, 44, 19, 32
_INK, _QUIET_INK, _REGION_INK = (24, 26, 42), (100, 104, 122), (255, 214, 10)
# Pillow's own font comes first, so that English looks the same everywhere; it has little else.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "Arial Unicode.ttf",
    "arial.ttf",
    "msyh.ttc",
)

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def overlay(image: Image.Image, heat: np.ndarray) -> Image.Image:
    """The image under a [height, width] grid of heat bytes that covers all of it."""
    enlarged = Image.fromarray(heat).resize(image.size, Image.Resampling.BICUBIC)
    veil = Image.fromarray(PALETTE[np.asarray(enlarged)])
    return Image.alpha_composite(image.convert("RGBA"), veil).convert("RGB")


def attention_figure(
    before: Image.Image, after: Image.Image, result: Result, widths: Sequence[int] = ()
) -> Image.Image:
    """The caption, the two images, and below them the attention summed over the caption's words.

    `widths` are those that the regions refer to, if the images were shrunk. A first one of 0 says
    that `before` is not in its own pixels, and gets no boxes.
    """
    panels = [_fit(before), _fit(after)]
    regions, (own, width) = result.regions or (), widths or (before.width, after.width)
    marked = [
        _with_boxes(
            _hatched(panels[0], result.before_not_compared, own), [x.was for x in regions], own
        )
        if own
        else panels[0],
        _with_boxes(
            _hatched(panels[1], result.not_compared, width), [x.box for x in regions], width
        ),
    ]
    rows = [(("Before", "After" + " (hatched: not compared)" * bool(result.not_compared)), marked)]
    if attention := isinstance(result, Caption) and result.attention:
        heat = caption_heat(attention.words)
        rows.append((("Where the model looked", ""), list(map(overlay, panels, heat))))

    text = " ".join(result.headline.split())
    font, label_font = _font_for(text), ImageFont.load_default(_LABEL_SIZE)
    lines = _wrap(text, font, 2 * _PANEL_WIDTH + _GAP)
    row_height = _LABEL_LINE + max(panel.height for panel in panels) + _GAP
    remarks = _wrap("   ·   ".join(result.remarks), label_font, 2 * _PANEL_WIDTH + _GAP)
    remarks_top = _MARGIN + len(lines) * _CAPTION_LINE
    top = remarks_top + len(remarks) * _LABEL_LINE + _GAP
    size = 2 * (_MARGIN + _PANEL_WIDTH) + _GAP, top + len(rows) * row_height - _GAP + _MARGIN

    figure = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(figure)
    for index, line in enumerate(lines):
        draw.text((_MARGIN, _MARGIN + index * _CAPTION_LINE), line, _INK, font)
    for index, line in enumerate(remarks):
        draw.text((_MARGIN, remarks_top + index * _LABEL_LINE + 4), line, _QUIET_INK, label_font)
    for index, (labels, images) in enumerate(rows):
        y = top + index * row_height
        for column, (label, image) in enumerate(zip(labels, images, strict=True)):
            x = _MARGIN + column * (_PANEL_WIDTH + _GAP)
            draw.text((x, y + 2), label, _QUIET_INK, label_font)
            figure.paste(image, (x, y + _LABEL_LINE), _rounded_mask(image.size))
    if attention:
        _draw_legend(figure, size[0] - _MARGIN, top + row_height + 2, label_font)
    return figure


def _hatched(panel: Image.Image, boxes: Sequence[Box], true_width: int) -> Image.Image:
    pixels, inside = np.array(panel), np.zeros(panel.size[::-1], bool)
    for box in boxes:
        left, top, width, height = np.rint(np.multiply(box, panel.width / true_width)).astype(int)
        inside[top : top + height + 1, left : left + width + 1] = True
    stripes = np.indices(inside.shape).sum(0) % 8
    pixels[inside & (stripes == 0)], pixels[inside & (stripes == 1)] = _INK, 255
    return Image.fromarray(pixels)


def _with_boxes(panel: Image.Image, boxes: Sequence[Box], true_width: int) -> Image.Image:
    marked, scale = panel.copy(), panel.width / true_width
    draw = ImageDraw.Draw(marked)
    for colour, inset, thickness in ((_INK, -4, 5), (_REGION_INK, -3, 3)):  # seen on any ground
        for x, y, width, height in (np.multiply(box, scale) for box in boxes):
            # Around the region, so that it hides no small change, but within the picture.
            near = np.maximum((x + inset, y + inset), inset + 3)
            far = np.minimum(
                (x + width - inset, y + height - inset), np.subtract(panel.size, inset + 4)
            )
            draw.rectangle((*near, *np.maximum(near, far)), outline=colour, width=thickness)
    return marked


def _fit(image: Image.Image) -> Image.Image:
    scale = min(_PANEL_WIDTH / image.width, _TALLEST_PANEL / image.height)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def _rounded_mask(size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", (3 * size[0], 3 * size[1]))  # drawn large, for smooth corners
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, *mask.size), radius=30, fill=255)
    return mask.reduce(3)


def _draw_legend(figure: Image.Image, right: int, top: int, font: Font) -> None:
    draw = ImageDraw.Draw(figure)
    bar = overlay(Image.new("RGB", (140, 12), "silver"), np.arange(256, dtype=np.uint8)[None])
    right -= round(font.getlength("more"))
    left = right - bar.width - 10
    draw.text((right, top), "more", _QUIET_INK, font)
    figure.paste(bar, (left, top + 7), _rounded_mask(bar.size))
    draw.text((left - 10 - font.getlength("less"), top), "less", _QUIET_INK, font)


def _font_for(text: str) -> Font:
    fonts = [ImageFont.load_default(_CAPTION_SIZE)]
    for name in () if text.isascii() else _SYSTEM_FONTS:
        with suppress(OSError):  # not installed
            fonts.append(ImageFont.truetype(name, _CAPTION_SIZE))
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


def _wrap(text: str, font: Font, width: int) -> list[str]:
    """Breaks at spaces, or anywhere in a run too long for a line, as in scripts without spaces."""
    lines = [""]
    for word in re.findall(r"\S+\s*", text):
        for piece in [word] if font.getlength(word) <= width else word:
            if font.getlength((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return lines
