"""A result's view, and any attention of the model, as one picture."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from diffjax.images.pair import ImagePair
from diffjax.images.view import Line, Panel, Side, view_of
from diffjax.records import AttentionMaps, Caption, Result
from diffjax.reports.heat import PALETTE, caption_heat
from diffjax.reports.lettering import font_for, wrapped

_SIDE, _LEAST_SIDE, _CLOSE_UPS = 1440, 560, 6  # a screenshot keeps its pixels up to the first
_MARGIN, _GAP = 32, 16
_HEADLINE, _TEXT, _NUMBER = 32, 19, 13
_INK, _QUIET_INK = (24, 26, 42), (100, 104, 122)
_CLEARANCE, _DASH = 4, 6  # around a box; its line lies within the first


def figure_of(pair: ImagePair, result: Result) -> Image.Image:
    view = view_of(pair, result.to_dict(), _SIDE, _CLOSE_UPS)
    whole = _both(view["whole"], _LEAST_SIDE)
    close_ups = [_both(panel) for panel in view["close_ups"]]
    width = max(2 * _LEAST_SIDE + _GAP, *(part.width for part in (whole, *close_ups)))
    parts = [_text(result.headline, width, _HEADLINE, _INK)]
    parts += [_text(" · ".join(result.remarks), width), whole]
    listed = [
        _stacked([*_listed(panel["lines"], (width - _GAP) // 2), both])
        for panel, both in zip(view["close_ups"], close_ups, strict=True)
    ]
    parts += [*_in_rows(listed, width), *_listed(view["whole"]["lines"], width)]
    parts += [_text(note, width) for note in view["notes"]]
    if isinstance(result, Caption) and result.attention:
        parts.append(_attention(pair, result.attention))
    content = _stacked(parts, _GAP // 2)
    figure = Image.new("RGB", (content.width + 2 * _MARGIN, content.height + 2 * _MARGIN), "white")
    figure.paste(content, (_MARGIN, _MARGIN))
    return figure


def _both(panel: Panel, least_side: int = 0) -> Image.Image:
    return _beside(
        [
            _stacked([_text(name, 80), _marked(side, least_side)])
            for name, side in zip(("Before", "After"), panel["sides"], strict=True)
        ]
    )


def _marked(side: Side, least_side: int) -> Image.Image:
    size = np.rint(np.multiply(side["size"], max(1, least_side / max(side["size"])))).astype(int)
    pixels = np.array(side["picture"].convert("RGB").resize(size.tolist()))
    stripes = np.add.outer(np.arange(size[1]), np.arange(size[0])) % 8

    def place(box: Sequence[float], around: int = 0) -> tuple[slice, slice]:
        start = np.floor(box[:2] * size + 0.01).astype(int) - around
        end = np.ceil(np.add(box[:2], box[2:]) * size - 0.01).astype(int) + around
        return slice(max(0, start[1]), max(0, end[1])), slice(max(0, start[0]), max(0, end[0]))

    for gap in map(place, side["gaps"]):
        pixels[gap][stripes[gap] == 0], pixels[gap][stripes[gap] == 1] = _INK, 255
    marked = Image.fromarray(pixels)
    draw = ImageDraw.Draw(marked)
    for mark in side["marks"]:
        rows, columns = place(mark["box"], _CLEARANCE)
        left, top, right, bottom = columns.start, rows.start, columns.stop - 1, rows.stop - 1
        frame = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        for ring in [np.multiply(ring, size) for ring in mark["outline"]] or [np.array(frame)]:
            for stroke in _dashes(ring) if mark["is_absent"] else [ring]:
                draw.line(stroke.ravel().tolist(), mark["colour"], 2)
        if mark["number"]:
            badge = _badge(str(mark["number"]), mark["colour"], _NUMBER)
            marked.paste(badge, (left, top - badge.height if top >= badge.height else bottom))
    drawn = np.array(marked)
    for mark in side["marks"]:  # No line or number of a neighbour may hide a change.
        if not (mark["outline"] or mark["is_absent"]) and np.prod(mark["box"][2:]) < 0.01:
            drawn[place(mark["box"])] = pixels[place(mark["box"])]
    return Image.fromarray(drawn)


def _dashes(ring: np.ndarray) -> Iterator[np.ndarray]:
    along = np.r_[0, np.hypot(*np.diff(ring, axis=0).T).cumsum()]
    for start in np.arange(0, along[-1], 2 * _DASH):
        yield np.stack([np.interp(start + np.arange(_DASH + 1), along, x) for x in ring.T], 1)


def _attention(pair: ImagePair, attention: AttentionMaps) -> Image.Image:
    """Over the images as the model saw them, where the before image may have been moved."""
    seen = pair.crop(longest_side=_LEAST_SIDE)
    zoom = _LEAST_SIDE / max(seen.after.size)
    size = max(1, round(zoom * seen.after.width)), max(1, round(zoom * seen.after.height))
    overlays = []
    for image, heat in zip((seen.before, seen.after), caption_heat(attention.words), strict=True):
        enlarged = Image.fromarray(heat).resize(size, Image.Resampling.BICUBIC)
        veil = Image.fromarray(PALETTE[np.asarray(enlarged)])
        overlays.append(Image.alpha_composite(image.convert("RGBA").resize(size), veil))
    title = _text("Where the model looked; brighter means more", 2 * _LEAST_SIDE)
    return _stacked([title, _beside(overlays)])


def _listed(lines: Sequence[Line], width: int) -> Iterator[Image.Image]:
    for line in lines:
        badge = _badge(f"{line['number']} {line['kind']}", line["colour"], _TEXT)
        yield _beside([badge, _text(line["phrase"], width - badge.width - _GAP, ink=_INK)], 8)


def _badge(text: str, colour: str, size: int) -> Image.Image:
    font = ImageFont.load_default(size)
    badge = Image.new("RGB", (round(font.getlength(text)) + size // 2 + 2, size * 4 // 3), colour)
    ImageDraw.Draw(badge).text((badge.width / 2, badge.height / 2), text, _INK, font, "mm")
    return badge


def _text(
    text: str, width: int, size: int = _TEXT, ink: tuple[int, ...] = _QUIET_INK
) -> Image.Image:
    font, height = font_for(text := " ".join(text.split()), size), size * 3 // 2
    lines = wrapped(text, font, width)
    longest = max(round(font.getlength(line.rstrip())) for line in lines)
    picture = Image.new("RGB", (longest + 1, len(lines) * height), "white")
    for index, line in enumerate(lines):
        ImageDraw.Draw(picture).text((0, index * height), line, ink, font)
    return picture


def _in_rows(parts: Sequence[Image.Image], width: int) -> list[Image.Image]:
    rows: list[Image.Image] = []
    for part in parts:
        fits = rows and rows[-1].width + 2 * _GAP + part.width <= width
        rows.append(_beside([rows.pop(), part], 2 * _GAP) if fits else part)
    return rows


def _beside(parts: Sequence[Image.Image], gap: int = _GAP) -> Image.Image:
    turn = Image.Transpose.TRANSPOSE
    return _stacked([part.transpose(turn) for part in parts], gap).transpose(turn)


def _stacked(parts: Sequence[Image.Image], gap: int = 2) -> Image.Image:
    tops = np.cumsum([0, *(part.height + gap for part in parts)]).tolist()
    stack = Image.new("RGB", (max(part.width for part in parts), tops[-1] - gap), "white")
    for part, top in zip(parts, tops, strict=False):
        stack.paste(part, (0, top))
    return stack
