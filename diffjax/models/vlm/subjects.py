"""The subjects of a change: what stands in each image where they differ, and how the two compare.

A few hundred sentences cannot teach a network to see that something has moved, grown or gone,
but that can be measured.
"""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np

from diffjax.images.comparison import Corners, PixelChanges
from diffjax.models.language.cuts import around

MEASURES = 43
_MOST_PATCHES = 16
_LEAST_SHARE = 0.1  # of the largest patch's difference; less is noise
_LEAST_STEADINESS = 0.1
_STANDING_OUT = 0.35  # of the highest contrast with the ground
_THUMBNAIL = 24


class Subjects(NamedTuple):
    """Each pair of values is (before, after)."""

    images: tuple[np.ndarray, np.ndarray]
    parts: tuple[list[Corners], list[Corners]]  # the most changed first
    measures: np.ndarray  # each of about -1 to 1

    @property
    def boxes(self) -> list[Corners]:
        return list(map(around, self.parts))


def subjects_of(changes: PixelChanges) -> Subjects:
    """Where light or season alter every pixel, or nothing differs, all of it counts."""
    images, steadiness = changes.images, changes.steadiness
    height, width = images[1].shape[:2]
    if steadiness < _LEAST_STEADINESS or not changes.patches:
        whole, measures = (0, 0, width, height), np.zeros(MEASURES)
        measures[0] = steadiness
        return Subjects(images, ([whole], [whole]), measures)
    least = _LEAST_SHARE * changes.patches[0].amount
    patches = [patch for patch in changes.patches[:_MOST_PATCHES] if patch.amount >= least]
    area = np.zeros((height, width), bool)
    for patch in patches:
        area[patch.block] |= patch.mask
    contrasts = _contrasts(images, area)
    amounts = np.array([[x[patch.block][patch.mask].sum() for patch in patches] for x in contrasts])
    # What has moved stands in one patch before, and in another afterwards.
    boxes, holds = [patch.box for patch in patches], amounts >= 0.4 * amounts.max(0)
    old, new = (list(compress(boxes, own)) or boxes for own in holds)
    shares = amounts[1] / (amounts.sum(0) + 1e-6)
    sizes = amounts.sum(0) / (amounts.sum() + 1e-6)
    overall = [
        steadiness,
        math.log(len(patches)),
        math.log(area.mean()) / 2 + 1.5,
        *(2 * sizes @ kind for kind in (shares < 0.25, shares > 0.75, abs(shares - 0.5) <= 0.25)),
    ]
    measures = np.array([*overall, *_compared(images, contrasts)], np.float32)
    return Subjects(images, (old, new), measures)


def _contrasts(images: tuple[np.ndarray, np.ndarray], area: np.ndarray) -> np.ndarray:
    """[2, h, w], from 0 to 1: how far each pixel of the area stands out from the ground."""
    import cv2

    # The ground is the usual colour nearby, in whichever image is the plainer there.
    side = min(255, 2 * round(max(area.shape) / 30) + 3)
    grounds = [cv2.medianBlur(image, side) for image in images]
    gaps = [cv2.absdiff(x, ground).max(-1) for x, ground in zip(images, grounds, strict=True)]
    clutter = [cv2.blur(gap, (side, side)) for gap in gaps]
    ground = np.where((clutter[0] < clutter[1])[..., None], *grounds)
    contrasts = np.array([cv2.absdiff(image, ground).max(-1) for image in images], np.float32)
    # What stands out alike in both images, and far from any change, is not the thing.
    differs = (cv2.absdiff(*images).max(-1) > 32).astype(np.uint8)
    contrasts *= (area & (cv2.dilate(differs, np.ones((5, 5), np.uint8)) > 0))[None]
    highest = max(1.0, float(np.quantile(contrasts.max(0)[area], 0.97)))
    return (2 * (contrasts / highest - _STANDING_OUT / 2)).clip(0, 1)


class _Shape(NamedTuple):
    amount: float
    centre: np.ndarray  # x and y, in pixels
    spread: np.ndarray  # along x and y, and along its longest and its shortest axis
    slant: np.ndarray  # twice its angle, as a vector that is short for a round shape
    colour: np.ndarray
    thumbnails: tuple[np.ndarray, ...]  # as it stands, and turned level either way round


def _shape(image: np.ndarray, contrast: np.ndarray) -> _Shape:
    import cv2

    moments = cv2.moments(contrast)
    amount = moments["m00"] + 1e-3
    centre = np.array([moments["m10"], moments["m01"]]) / amount
    across, slant, down = (moments[name] / amount for name in ("mu20", "mu11", "mu02"))
    covariance = np.array([[across, slant], [slant, down]]) + np.eye(2)
    spread = np.sqrt([*covariance.diagonal(), *np.linalg.eigvalsh(covariance)[::-1]])
    colour = np.tensordot(contrast**4, image, 2) / ((contrast**4).sum() + 1e-3) / 127.5 - 1
    angle = math.atan2(2 * slant, across - down) / 2

    def thumbnail(angle: float, spread: np.ndarray) -> np.ndarray:
        cosine, sine, side = math.cos(angle), math.sin(angle), 4 * _THUMBNAIL
        axes = np.array([[cosine, -sine], [sine, cosine]]) * (4 * spread / side)
        view = np.c_[axes, centre - axes.sum(1) * side / 2]
        cut = cv2.warpAffine(contrast, view, (side, side), flags=cv2.WARP_INVERSE_MAP)
        return cv2.resize(cut, (2 * _THUMBNAIL, _THUMBNAIL // 2), interpolation=cv2.INTER_AREA)

    level = [thumbnail(angle + turn, spread[2:]) for turn in (0, math.pi)]
    slants = np.array([across - down, 2 * slant]) / covariance.trace()
    return _Shape(amount, centre, spread, slants, colour, (thumbnail(0, spread[:2]), *level))


def _compared(images: tuple[np.ndarray, np.ndarray], contrasts: np.ndarray) -> list[float]:
    import cv2

    old, new = map(_shape, images, contrasts)
    size = np.array(contrasts.shape[:0:-1])
    balance = (new.amount - old.amount) / (new.amount + old.amount)
    both = min(1, 2 * (1 - abs(balance)))  # a thing cannot be compared with nothing
    own = [
        [*(2 * x.centre / size - 1), *(np.log(x.spread[:2] / size) / 2 + 1.5), *x.colour]
        for x in (old, new)
    ]
    way = (new.centre - old.centre) / (new.spread[:2] + old.spread[:2])
    growth = np.tanh(3 * np.log(new.spread / old.spread))
    upright = _likeness(old.thumbnails[0], new.thumbnails[0])
    turned = max(_likeness(old.thumbnails[1], x) for x in new.thumbnails[1:])
    details = [x.thumbnails[0] - cv2.blur(x.thumbnails[0], (7, 1)) for x in (old, new)]
    fills = [math.log(x.amount / x.spread[2:].prod()) for x in (old, new)]
    relations = [
        *np.tanh(way),
        *np.tanh(2 * np.abs(way)),
        *growth,
        *np.abs(growth),
        2 * growth[2] * growth[3],
        math.tanh(4 * math.dist(old.slant, new.slant)),
        math.tanh(3 * math.dist(old.colour, new.colour)),
        math.tanh(4 * abs(fills[1] - fills[0])),
        *(4 * x - 2 for x in (upright, turned, _likeness(*details))),
        4 * _likeness(*contrasts) - 1,
        4 * _likeness(*(cv2.blur(x, (15, 15)) for x in contrasts)) - 2,
    ]
    return [*own[0], *own[1], 2 * balance, 2 * both - 1, *(both * np.array(relations))]


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(), other - other.mean()
    return float((one * other).sum() / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))
