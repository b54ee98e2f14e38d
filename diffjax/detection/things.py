"""From pixels that differ to the things that changed: whole words and shapes, with their kinds."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from diffjax.images.boxes import around, touching
from diffjax.images.geometry import clipped
from diffjax.images.rendering import CELL, NOISE, beyond_rendering, edges_of, gaps_between
from diffjax.records import Box, Region

_MOST_PATCHES = 500  # more are joined coarsely, since nobody reads them one by one
_INK = 40  # levels, of 255, by which print stands out
_LEAST_LINE, _MOST_LINE = 12, 32  # pixels: the heights at which a patch is taken for print
_SOLID = 0.85  # the share of a box that differs if it is a whole shape, and no letters
_LOOSE = 4  # pixels by which two boxes of one thing may differ
_UNLIKE = 0.02  # of its cells
_ABSENT = 0.4  # of the other image's edges: with fewer, a thing is not there
_SAME_SHAPE = 0.7  # the correlation of the edges


def block_of(box: Box) -> tuple[slice, slice]:
    left, top, width, height = map(int, box)
    return slice(top, top + height), slice(left, left + width)


def widened(box: Box, across: float, down: float) -> Box:
    return box[0] - across, box[1] - down, box[2] + 2 * across, box[3] + 2 * down


def shifted(box: Box, across: float, down: float) -> Box:
    return box[0] + across, box[1] + down, box[2], box[3]


def box_of(mask: np.ndarray) -> Box | None:
    box = cv2.boundingRect(mask.astype(np.uint8))
    return (box[0], box[1], box[2], box[3]) if box[2] else None


def score_of(excess: float) -> float:
    """Over 0.5 for an error beyond what is tolerated."""
    return excess / (1 + excess)


def patches_of(before: np.ndarray, after: np.ndarray, valid: np.ndarray | None) -> list[Region]:
    """Where two images of one size differ by more than their rendering."""
    if not (excess := beyond_rendering(before, after, valid)).any():
        return []
    for reach in itertools.count(1, 4):
        near = cv2.dilate((excess > 0).astype(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
        count, labels, facts, _ = cv2.connectedComponentsWithStats(near)
        if count <= _MOST_PATCHES:
            break
    patches = []
    for label, cells in enumerate(facts[1:, :4].tolist(), start=1):
        own, box = (
            excess[block_of(cells)] * (labels[block_of(cells)] == label),
            np.multiply(cells, CELL),
        )
        gaps = gaps_between(before[block_of(box)], after[block_of(box)])
        gaps *= (own > 0).repeat(CELL, 0).repeat(CELL, 1)[: gaps.shape[0], : gaps.shape[1]]
        if valid is not None:
            gaps *= valid[block_of(box)]
        if tight := box_of(gaps > max(NOISE, gaps.max() // 8)):
            patches.append(Region(shifted(tight, *box[:2].tolist()), score_of(float(own.max()))))
    return patches


def things_of(
    before: np.ndarray, after: np.ndarray, patches: Sequence[Region], is_page: bool = False
) -> list[Region]:
    """The patches joined, and on a page grown to whole words. Both boxes are in one frame."""
    things = [replace(x, box=_word_around(before, after, x.box)) if is_page else x for x in patches]
    while len(joined := _joined(things)) < len(things):
        things = joined
    things = [_with_kind(before, after, thing, is_page) for thing in things]
    return _rows_joined(things, after) if is_page else things


def _line_height(box: Box) -> float:
    return min(max(box[3], _LEAST_LINE), _MOST_LINE)


def _word_around(before: np.ndarray, after: np.ndarray, box: Box) -> Box:
    """What reaches further than a word, such as a table's rule, is not the thing that changed."""
    differs = gaps_between(before[block_of(box)], after[block_of(box)]) > NOISE
    if box[3] > 2 * _MOST_LINE or (box[3] > _LEAST_LINE and differs.mean() > _SOLID):
        return box
    line = _line_height(box)
    view = clipped(widened(box, 12 * line, line), after.shape[1::-1])
    ink = np.maximum(*(edges_of(image[block_of(view)]) for image in (before, after))) > _INK
    near = cv2.morphologyEx(ink.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, 3)))
    _, labels, facts, _ = cv2.connectedComponentsWithStats(near)
    touched = np.unique(labels[block_of(shifted(box, -view[0], -view[1]))])
    outlines = [shifted(facts[label, :4].tolist(), *view[:2]) for label in touched if label]
    found = [widened(x, -1, -1) for x in outlines if min(x[2:]) > 2]  # An edge has two sides.
    return around(
        [
            box,
            *(x for x in found if x[3] <= max(box[3], line) + line and x[2] <= box[2] + 12 * line),
        ]
    )


def _joined(things: Sequence[Region]) -> list[Region]:
    """Words that a space divides are one thing, and so are the lines of a paragraph."""
    reaches = [widened(x.box, _line_height(x.box) / 2, _line_height(x.box) / 5) for x in things]
    return [_united([things[i] for i in group]) for group in touching(reaches)]


def _united(things: Sequence[Region]) -> Region:
    box = around([thing.box for thing in things])
    return replace(max(things, key=lambda thing: thing.score), box=box, before_box=box)


def _with_kind(before: np.ndarray, after: np.ndarray, thing: Region, is_page: bool) -> Region:
    """A thing is in the image that has edges along its outline."""
    view = block_of(clipped(widened(thing.box, 2, 2), after.shape[1::-1]))
    old, new = before[view], after[view]
    was, now = (box_of(edges_of(x) > 2 * NOISE) for x in (old, new))
    if (
        was
        and now
        and np.abs(np.subtract(was, now))[:2].max() > 1
        and look_alike(old, was, new, now)
    ):
        corner = view[1].start, view[0].start
        return Region(shifted(now, *corner), thing.score, "moved", shifted(was, *corner))
    differs = (gaps_between(old, new) > 2 * NOISE).astype(np.uint8)
    outline = cv2.erode(differs, np.ones((5, 5), np.uint8), borderValue=0) == 0
    if not is_page:  # where the letters of a word that stayed count too
        outline &= cv2.dilate(differs, np.ones((3, 3), np.uint8)) > 0
    slopes = [_slopes(x)[outline] for x in (old, new)]
    first, second = (float(np.abs(x).sum()) for x in slopes)
    alike = abs((slopes[0] * slopes[1]).sum()) / (
        np.prod([np.linalg.norm(x) for x in slopes]) + 1e-6
    )
    is_in_both = min(first, second) >= _ABSENT * max(first, second) or alike > _SAME_SHAPE
    kind = "altered" if is_in_both else "added" if second > first else "removed"
    return replace(thing, kind=kind, before_box=thing.box)


def _slopes(image: np.ndarray) -> np.ndarray:
    return np.dstack([cv2.Sobel(image, cv2.CV_32F, *way, ksize=1) for way in ((1, 0), (0, 1))])


def _rows_joined(things: list[Region], after: np.ndarray) -> list[Region]:
    """The cells of a row that came or went are one thing, if nothing between them stayed."""
    joined: list[Region] = []
    for thing in sorted(things, key=lambda x: x.box[0]):
        left, top, _, height = thing.box
        for i, other in enumerate(joined):
            end, slack = other.box[0] + other.box[2], max(height, other.box[3]) / 3
            is_level = abs(top - other.box[1]) < slack and abs(height - other.box[3]) < 2 * slack
            if thing.kind == other.kind in ("added", "removed") and is_level and end < left:
                between = block_of((end, top, left - end, height))
                if edges_of(after[between]).max() <= _INK:
                    joined[i] = _united([other, thing])
                    break
        else:
            joined.append(thing)
    return joined


def look_alike(
    before: np.ndarray, was: Box, after: np.ndarray, now: Box, own: np.ndarray | None = None
) -> bool:
    """Whether two boxes show the same thing. Only its `own` pixels of `now` count, if given."""
    if np.abs(np.subtract(was[2:], now[2:])).max() > _LOOSE:
        return False
    thing, view = after[block_of(now)], clipped(widened(was, _LOOSE, _LOOSE), before.shape[1::-1])
    near = np.pad(before[block_of(view)], [(_LOOSE, _LOOSE)] * 2 + [(0, 0)], "edge")
    mask = None if own is None else own.astype(np.uint8)
    left, top = cv2.minMaxLoc(cv2.matchTemplate(near, thing, cv2.TM_SQDIFF, mask=mask))[2]
    laid = near[block_of((left, top, *now[2:]))]
    return bool((beyond_rendering(laid, thing, own) > 0).mean() < _UNLIKE)


def _came_from(before: np.ndarray, was: Box, after: np.ndarray, now: Box) -> bool:
    """The ground around a thing stays behind."""
    ground, thing = before[block_of(now)], after[block_of(now)]
    own = gaps_between(ground, thing) > NOISE if ground.shape == thing.shape else None
    return look_alike(before, was, after, now, own if own is not None and own.any() else None)


def with_moves(regions: Iterable[Region], before: np.ndarray, after: np.ndarray) -> list[Region]:
    """What went from one place and came to another has moved. So has a block, as one."""
    found = list(regions)
    for came, went in itertools.product(
        *([x for x in found if x.kind == kind] for kind in ("added", "removed"))
    ):
        if came in found and went in found and _came_from(before, went.was, after, came.box):
            found.remove(went)
            found[found.index(came)] = Region(
                came.box, max(came.score, went.score), "moved", went.was
            )
    blocks: list[list[Region]] = []
    for region in (x for x in found if x.kind == "moved"):
        way = np.subtract(region.box[:2], region.was[:2])
        alike = (
            x for x in blocks if np.abs(np.subtract(x[0].box[:2], x[0].was[:2]) - way).max() <= 2
        )
        if block := next(alike, None):
            block.append(region)
        else:
            blocks.append([region])
    moves = [replace(_united(x), before_box=around([region.was for region in x])) for x in blocks]
    return [x for x in found if x.kind != "moved"] + moves
