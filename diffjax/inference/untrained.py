"""A sentence without a run. A small language model describes one picture well and compares two
badly, so the detector says where, and the model is only asked what is there before and after."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from diffjax.detection.changes import Comparer
from diffjax.detection.regions import USUAL_THRESHOLD
from diffjax.errors import SettingsError
from diffjax.features.canvas import Window
from diffjax.features.scenes import Framing, Scene, View
from diffjax.images import Levels
from diffjax.inference.captioner import Captioner
from diffjax.inference.naming import DESCRIBE, WHAT, name_of
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.cuts import Corners, around, cut
from diffjax.models.language.source import digest_of
from diffjax.models.vlm.things import find_things
from diffjax.records import Caption, Region
from diffjax.settings import Settings
from diffjax.vocabulary import caption_words

NO_CHANGE, _PLAIN, _GROUND = "no change", "a plain background", "only the background"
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


class _AtFullSize(Framing):
    def view(self, before: Any, after: Any) -> View:
        return View(before if before.size == after.size else before.resize(after.size), after)


class UntrainedCaptioner(Captioner):
    """It has neither a confidence nor a change probability, since nothing has calibrated them."""

    is_trained = has_attention = False

    def __init__(self, settings: Settings):
        self.settings, self._source = settings, settings.language_model
        self._comparer = Comparer(False, 0, Levels(), "", USUAL_THRESHOLD)

    def identity(self) -> str:
        return repr(("untrained", digest_of(self._source)))

    def framing(self, align: bool | None = None, tile: int = 0) -> Framing:
        return _AtFullSize(self._comparer.framing.spec, bool(align), tile)

    def caption_each(self, *_: Any, **__: Any) -> list[Caption]:
        raise SettingsError("Without a run, there is one sentence a pair; a ddla run has several.")

    def denies_change(self, caption: Caption) -> bool:
        return caption.text == NO_CHANGE

    def _captions(self, scenes: Iterable[Scene], features: Any, **_: bool) -> Iterator[Caption]:
        if features:
            raise SettingsError("Without a run, captions are made from images, not `features`.")
        for scene in scenes:
            before, after = scene.view[:2]
            (found,) = self._comparer.compared(
                iter([Window(scene.box, before, after, scene.measured)])
            )
            text, regions = NO_CHANGE, self._comparer.counted(found)
            if regions:
                boxes = [_corners(region, scene) for region in regions]
                text = self._sentence(before, after, boxes, found.method == "pixels")
            words = tuple(caption_words(text))
            yield Caption(text, words, regions=regions, aligned=scene.aligned, untrained=True)

    def _sentence(
        self, before: Image.Image, after: Image.Image, boxes: list[Corners], is_steady: bool
    ) -> str:
        images, size = [np.asarray(before), np.asarray(after)], after.size
        shown, shares = [_together(boxes)] * 2, (0.5, 0.5)
        # The pixels also tell where a thing was from where it is now.
        if is_steady and (things := find_things(*images)).is_local:
            zoom = size[0] / things.images[1].shape[1]
            shown, shares = [_scaled(_together(x), zoom) for x in things.parts], things.shares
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
        architecture = architecture_of(self._source)
        side = architecture.tokens_a_side * architecture.token_pixels
        return name_of(self._source, cut(image, box, side, side), question) or "something"


def _corners(region: Region, scene: Scene) -> Corners:
    left, top = (round(region.box[axis] - scene.box[axis]) for axis in (0, 1))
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
