"""A sentence without a run. A small language model describes one picture well and compares two
badly, so the detector says where, and the model is only asked what is there before and after."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from diffjax.detection.untrained import UntrainedDetector
from diffjax.images.comparison import Corners, Tolerance, compare_pixels
from diffjax.images.pair import ImagePair
from diffjax.inference.naming import DESCRIBE, WHAT, name_of
from diffjax.models.detector import UNCHANGED
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.cuts import around, cut
from diffjax.models.language.source import USUAL, digest_of, pieces_of
from diffjax.models.vlm.subjects import subjects_of
from diffjax.records import Caption, Changes, Region
from diffjax.settings import Settings
from diffjax.text.interface import Tokenizer
from diffjax.vocabulary import caption_words

_PLAIN, _GROUND = "a plain background", "only the background"
_PLACES = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)
_MOST_OF_IMAGE = 0.6
_LEAST_FILL = 0.3  # parts are shown together while they fill so much of their box
_LEAST_DETAIL = 12  # of 255
_LEAST_SHARE = 0.15  # of what stands out in both images
_SURROUNDINGS, _LEAST_VIEW = 0.15, 0.5  # of a photograph's shorter side


@dataclass(frozen=True)
class UntrainedModel(UntrainedDetector):
    """It has neither a confidence nor a change probability, since nothing has calibrated them."""

    language_model: str = USUAL
    pairs_at_once = 1

    @property
    def settings(self) -> Settings:
        return Settings(model="vlm", language_model=self.language_model, align=True)

    @property
    def vocabulary(self) -> Tokenizer:
        return pieces_of(self.language_model)

    def identity(self) -> str:
        return repr(("untrained", digest_of(self.language_model)))

    def denies_change(self, caption: Caption) -> bool:
        return not caption.changed

    def describe(self, pair: ImagePair, changes: list[Changes]) -> list[Caption]:
        (found,), text = changes, UNCHANGED
        if found.changed:
            boxes = [_corners(region, pair) for region in found.regions or ()]
            before = pair.before.resize(pair.after.size)
            text = self._sentence(before, pair.after, boxes, found.method == "pixels")
        return [found.described(text, caption_words(text), change_probability=None, untrained=True)]

    def _sentence(
        self, before: Image.Image, after: Image.Image, boxes: list[Corners], is_steady: bool
    ) -> str:
        images, size = (np.asarray(before), np.asarray(after)), after.size
        shown, shares = [_together(boxes)] * 2, (0.5, 0.5)
        # The pixels also tell where a thing was from where it is now.
        if is_steady and (subjects := subjects_of(compare_pixels(*images, Tolerance()))).is_local:
            zoom = size[0] / subjects.images[1].shape[1]
            shown, shares = [_scaled(_together(x), zoom) for x in subjects.parts], subjects.shares
        views = shown if is_steady else [_square_around(box, size) for box in shown]
        old, new = map(self._name, images, views, shares, [WHAT if is_steady else DESCRIBE] * 2)
        first, second = (_place(box, size) for box in shown)
        text = f"Before, {first}: {old}. After, {'there' if first == second else second}: {new}."
        others = (_place(x, size) for x in boxes if not any(_overlap(x, box) for box in views))
        if more := list(dict.fromkeys(others)):
            text += f" More has changed {', '.join(more)}."
        return text

    def _name(self, image: np.ndarray, box: Corners, share: float, question: str) -> str:
        """Asked about nothing, the model would invent something, so it is not asked."""
        part = Image.fromarray(image[box[1] : box[3], box[0] : box[2]])
        detail = np.max(
            np.asarray(ImageChops.difference(part, part.filter(ImageFilter.BoxBlur(4)))), -1
        )
        if np.quantile(detail, 0.995) < _LEAST_DETAIL:
            return _PLAIN
        if share < _LEAST_SHARE:
            return _GROUND
        architecture = architecture_of(self.language_model)
        side = architecture.tokens_a_side * architecture.token_pixels
        return name_of(self.language_model, cut(image, box, side, side), question) or "something"


def _corners(region: Region, pair: ImagePair) -> Corners:
    left, top = (round(region.box[axis] - pair.box[axis]) for axis in (0, 1))
    return left, top, left + round(region.box[2]), top + round(region.box[3])


def _area(box: Corners) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def _overlap(one: Corners, other: Corners) -> bool:
    return all(one[axis] < other[axis + 2] and other[axis] < one[axis + 2] for axis in (0, 1))


def _together(boxes: Sequence[Corners]) -> Corners:
    """The first, with those that lie near it."""
    chosen = [boxes[0]]
    for box in boxes[1:]:
        if sum(map(_area, [*chosen, box])) >= _LEAST_FILL * _area(around([*chosen, box])):
            chosen.append(box)
    return around(chosen)


def _scaled(box: Corners, zoom: float) -> Corners:
    left, top, right, bottom = (round(zoom * edge) for edge in box)
    return left, top, right, bottom


def _square_around(box: Corners, size: tuple[int, int]) -> Corners:
    """With surroundings, since a few cells of a photograph are unrecognisable alone."""
    low, high = np.array(box[:2]), np.array(box[2:])
    side = max((high - low).max() + _SURROUNDINGS * min(size), _LEAST_VIEW * min(size))
    sides = np.minimum(round(side), size)
    left, top = ((low + high - sides) // 2).clip(0, size - sides).tolist()
    return left, top, left + int(sides[0]), top + int(sides[1])


def _place(box: Corners, size: tuple[int, int]) -> str:
    if _area(box) > _MOST_OF_IMAGE * size[0] * size[1]:
        return "over most of the image"
    column, row = (min(2, int(1.5 * (box[axis] + box[axis + 2]) / size[axis])) for axis in (0, 1))
    return _PLACES[row][column]
