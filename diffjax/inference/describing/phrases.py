"""What happened in each region, in words. Only a thing's name is not measured."""

import difflib
import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from diffjax.images.boxes import around
from diffjax.images.geometry import clipped
from diffjax.images.layers import Layer
from diffjax.images.pair import ImagePair
from diffjax.images.rendering import NOISE, edges_of, gaps_between
from diffjax.inference.describing.colours import recolouring
from diffjax.inference.describing.print import SURE, Word, text_of, within, words_near
from diffjax.records import Box, Region
from diffjax.text.wording import SOMETHING, at, happened, plain_phrase

Namer = Callable[[Image.Image], str | None]

_MOST_READ, _MOST_NAMED = 8, 3  # regions; the others are only placed
_MOST_QUOTED, _SHORT = 18, 10  # words; two texts with fewer in all are quoted whole
_GROUND = 0.4  # of the page
_MARGIN = 0.2  # of a thing's longer side, around its picture
_LEAST_PICTURE = 40  # pixels a side; on a page, less is an icon
_PRINTED = 0.15  # the share of a box that words must cover to be what changed
_MISREAD = 0.75  # the likeness of two unsure readings of the same print
_RESIZED = 1.15
_THIN = 4  # pixels
_LARGEST_VIEW = 1024  # pixels a side


@dataclass(frozen=True)
class _View:
    """A box of one image."""

    image: Layer
    box: Box

    @functools.cached_property
    def near(self) -> list[Word]:
        return words_near(self.image, self.box)

    @functools.cached_property
    def words(self) -> list[Word]:
        return within(self.near, self.box)

    @property
    def text(self) -> str:
        return text_of(self.words)

    @property
    def is_print(self) -> bool:
        return sum(x.box[2] * x.box[3] for x in self.words) > _PRINTED * self.box[2] * self.box[3]

    def picture(self, box: Box, size: Sequence[float] = ()) -> Image.Image:
        box = clipped(box, self.image.size)
        zoom = min(1, _LARGEST_VIEW / max(size := size or box[2:]))
        return self.image.read(box, (max(1, round(zoom * size[0])), max(1, round(zoom * size[1]))))[
            0
        ]

    def close_up(self) -> Image.Image:
        left, top, width, height = self.box
        margin = max(_LEAST_PICTURE / 2, 2 * _MARGIN * min(width, height))
        return self.picture((left - margin, top - margin, width + 2 * margin, height + 2 * margin))

    def surroundings(self) -> Image.Image:
        """A square, in which it is the main thing."""
        left, top, width, height = self.box
        side = min(max(width, height) * (1 + 2 * _MARGIN), *self.image.size)
        sides = np.maximum(side, (width, height))
        corner = (np.add((left, top), np.divide((width, height), 2)) - sides / 2).clip(
            0, self.image.size - sides
        )
        return self.picture((*corner, *sides))

    @property
    def is_button(self) -> bool:
        """A short label on a ground of its own."""
        left, top, width, height = self.box
        if not 0 < len(self.words) <= 3 or not 16 <= height <= 120 or width > 10 * height:
            return False
        pixels = np.asarray(self.picture((left - 3, top - 3, width + 6, height + 6)), int)
        outside, inside = (pixels[[inset, -1 - inset]] for inset in (0, 5))
        own = np.median(inside, (0, 1), keepdims=True)
        shares = [(np.abs(rows - own).max(-1) <= 2 * NOISE).mean() for rows in (outside, inside)]
        return bool(shares[0] < 0.2 and shares[1] > 0.7)


def views_of(pair: ImagePair, region: Region) -> tuple[_View, _View]:
    """In each image's own pixels. A before map has been laid on the after map's grid."""
    if pair.ground:
        return _View(pair.layers[0], region.box), _View(pair.layers[1], region.box)
    before, after = (pair.as_read or pair).layers
    return _View(before, region.was), _View(after, region.box)


def with_phrases(pair: ImagePair, regions: Sequence[Region], name: Namer | None) -> list[Region]:
    """Print that went from one place and came to another becomes one region."""
    read = _moves_joined([_Change(pair, x, *views_of(pair, x)) for x in regions[:_MOST_READ]])
    phrases = (x.phrase(name if i < _MOST_NAMED else None) for i, x in enumerate(read))
    told = [replace(x.region, phrase=text) for x, text in zip(read, phrases, strict=True)]
    frame = 0, 0, *pair.size
    return told + [replace(x, phrase=plain_phrase(x, frame)) for x in regions[_MOST_READ:]]


def _moves_joined(changes: list["_Change"]) -> list["_Change"]:
    for came in [x for x in changes if x.region.kind == "added" and x.new.is_print]:
        gone = (
            x for x in changes if x.region.kind == "removed" and _same(x.old.words, came.new.words)
        )
        if went := next(gone, None):
            region = replace(came.region, kind="moved", before_box=went.region.was)
            changes[changes.index(came)] = _Change(came.pair, region, went.old, came.new)
            changes.remove(went)
    return changes


def _same(one: list[Word], other: list[Word]) -> bool:
    """As far as can be told: another font or size is read a little differently."""
    old, new = ("".join(word.text for word in words) for words in (one, other))
    if not (old and new) or min(word.certainty for word in one + other) >= SURE:
        return old == new
    if len(one) > _MOST_QUOTED:  # whose lines may also have been wrapped anew
        return difflib.SequenceMatcher(None, old, new).quick_ratio() > (1 + _MISREAD) / 2
    if len(old) < 8 or re.findall(r"\d\W?", old) != re.findall(r"\d\W?", new):
        return old == new
    return difflib.SequenceMatcher(None, old, new).ratio() > _MISREAD


def _quoted(text: str) -> str:
    words = text.split()
    return f'"{" ".join(words[:_MOST_QUOTED])}{" …" * (len(words) > _MOST_QUOTED)}"'


@dataclass(frozen=True, eq=False)
class _Change:
    pair: ImagePair
    region: Region
    old: _View
    new: _View

    @property
    def _frame(self) -> Box:
        return 0, 0, *self.pair.size

    @property
    def _where(self) -> str:
        return at(self.region.box, self._frame)

    def phrase(self, name: Namer | None) -> str:
        kind, (_, _, width, height) = self.region.kind, self.region.box
        if kind == "altered":
            return self._altered()
        view = self.old if kind == "removed" else self.new
        if self.pair.is_page and view.words and kind != "moved" and not view.is_button:
            is_one_line = height < 2.5 * max(x.box[3] for x in view.words)
            is_row = len({x.line for x in view.words}) > 1 and is_one_line and width > 8 * height
            if is_row or not view.is_print:
                return f"{'a row' if is_row else 'a block'} was {kind}: {_quoted(view.text)}"
        subject = self._subject(view, name)
        if self.pair.is_page and kind == "moved":
            return f"{subject} moved {self._distance()}"
        return happened(subject, kind, self.region.box, self._was, self._frame)

    @property
    def _was(self) -> Box:
        """Its share of the before image, in the after image's pixels."""
        zoom = np.divide(self.pair.size, self.pair.to_before.size)
        if self.pair.is_page:  # whose height says nothing about its scale
            zoom[:] = 1 / self.pair.to_before.entries[0]
        return tuple(np.multiply(self.region.was, [*zoom, *zoom]).tolist())

    def _distance(self) -> str:
        box, was = self.region.box, self._was
        across, down = (round(box[i] + box[i + 2] / 2 - was[i] - was[i + 2] / 2) for i in (0, 1))
        steps = ((across, "to the left", "to the right"), (down, "up", "down"))
        least = max(1, abs(across) / 10, abs(down) / 10)
        ways = [f"{abs(n)} pixels {names[n > 0]}" for n, *names in steps if abs(n) > least]
        return " and ".join(ways) or self._where

    def _subject(self, view: _View, name: Namer | None = None) -> str:
        if self.pair.is_page and view.is_button:
            return f"the {_quoted(view.text)} button"
        if view.is_print and len(view.words) <= _MOST_QUOTED:
            return _quoted(view.text)
        if view.is_print or (self.pair.is_page and view.words):
            return f"the block that begins {_quoted(text_of(view.words[:8]))}"
        pixels, (_, _, width, height) = np.asarray(view.picture(view.box)), view.box
        if self.pair.is_page and min(width, height) < _LEAST_PICTURE:
            if min(width, height) <= _THIN < max(width, height) / 4:
                return "a line"
            return "empty space" if _is_blank(view) else SOMETHING + self._beside(view)
        # Of a flat shape or a black-and-white scan, the model could only invent a name.
        is_picture = np.count_nonzero(np.bincount(pixels[..., 1].ravel())) > 48
        return (name and is_picture and name(view.surroundings())) or SOMETHING

    def _beside(self, view: _View) -> str:
        """The nearest print on its line."""
        left, top, width, height = view.box
        level = within(view.near, (left - 3 * height, top, width + 6 * height, height))
        if not (self.pair.is_page and level):
            return ""
        line = min(level, key=lambda x: abs(x.box[0] + x.box[2] / 2 - left - width / 2)).line
        return f" beside {_quoted(text_of([x for x in view.near if x.line == line][:6]))}"

    @functools.cached_property
    def _pixels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the box before and after, at one size, and which of them differ."""
        before, after = (
            np.asarray(x.picture(x.box, self.new.box[2:])) for x in (self.old, self.new)
        )
        gaps = gaps_between(before, after)
        return before, after, gaps > max(NOISE, gaps.max() // 4)

    def _altered(self) -> str:
        (before, after, differs), new, is_page = self._pixels, self.new, self.pair.is_page
        is_steady = is_page or self.pair.motion is None
        colours = recolouring(before[differs], after[differs]) if is_steady else None
        is_large = math.prod(new.box[2:]) > _GROUND * math.prod(self.pair.size)
        if is_page and is_large and colours and differs.mean() > 0.5:
            return f"much of the page {colours.words}"
        if text := self._rewritten():
            return text
        if colours and new.words and not differs[_THIN:-_THIN, _THIN:-_THIN].any():
            return f"the frame around {_quoted(new.text)} {colours.words}"
        if colours and (new.is_print or new.is_button):
            return f"{self._subject(new)} {colours.words}"
        if colours and is_page:
            return f"{SOMETHING}{self._beside(new) or f' {self._where}'} {colours.words}"
        if new.is_print and self.old.words:
            return f"{self._subject(new)} {self._restyled()}"
        return f"{SOMETHING}{self._beside(new)} has changed {self._where}"

    def _has_changed(self, word: Word, view: _View, other: _View) -> bool:
        """A word may be read in only one image, though it is in both."""
        place = np.subtract(word.box, (*view.box[:2], 0, 0))
        if any(
            x.text == word.text
            for x in within(other.near, tuple(np.add(place, (*other.box[:2], 0, 0))))
        ):
            return False
        differs = self._pixels[2]
        zoom = np.divide(differs.shape[::-1], view.box[2:])
        left, top, width, height = clipped(place * [*zoom, *zoom], differs.shape[::-1])
        return bool(
            differs[top + height // 4 : top + height - height // 4, left : left + width].mean()
            > 0.02
        )

    def _rewritten(self) -> str | None:
        """From the first word that differs to the last; None if none does."""
        old, new = self.old.words, self.new.words
        if _same(old, new) or not (self.pair.is_page or self.old.is_print or self.new.is_print):
            return None
        matcher = difflib.SequenceMatcher(None, [x.text for x in old], [x.text for x in new], False)
        edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
        went, came = old[edits[0][1] : edits[-1][2]], new[edits[0][3] : edits[-1][4]]
        if went and came:
            went, came = (old, new) if len(old) + len(new) <= _SHORT else (went, came)
            return f"{_quoted(text_of(went))} became {_quoted(text_of(came))}"
        views = (self.old, self.new) if went else (self.new, self.old)
        if not (words := [word for word in went or came if self._has_changed(word, *views)]):
            return None
        box, kind = around([word.box for word in words]), "removed" if went else "added"
        return happened(_quoted(text_of(words)), kind, box, box, self._frame)

    def _restyled(self) -> str:
        """Of the same words."""
        was, now = (around([word.box for word in view.words]) for view in (self.old, self.new))
        zooms = np.divide(now[2:], was[2:]) * np.divide(self.old.box[2:], self.new.box[2:])
        is_even = zooms.max() < _RESIZED * zooms.min()  # as the box of turned print is not
        if is_even and (zooms.min() > _RESIZED or zooms.max() < 1 / _RESIZED):
            return f"became {'larger' if zooms[0] > 1 else 'smaller'}"
        return f"looks different {self._where}"


def _is_blank(view: _View) -> bool:
    left, top, width, height = view.box
    return bool(
        edges_of(np.asarray(view.picture((left - 2, top, width + 4, height + 2)))).max() <= NOISE
    )
