"""What changed between two screenshots.

Rows are matched first, and then the columns of each band of rows that still differs. What was
only pushed aside by something that came or went is no change of its own.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from diffjax.detection.things import (
    block_of,
    box_of,
    look_alike,
    patches_of,
    score_of,
    shifted,
    things_of,
    widened,
    with_moves,
)
from diffjax.images.boxes import around, spans_of
from diffjax.images.geometry import clipped
from diffjax.images.reflow import Run, matching_rows
from diffjax.images.rendering import NOISE, edges_of, gaps_between
from diffjax.records import Box, Region

_CERTAIN = 1.0  # the score of what came, went or moved by whole rows or columns
_SLACK = 1  # pixels by which another rendering may move anything
_BAND_MARGIN = 6  # pixels
_LEGIBLE = 0.82  # the share of its contrast that print keeps
_THIN = 4  # pixels: no thing, but the edge of one


@dataclass(frozen=True)
class _Pages:
    """Two images of one width, or parts of them."""

    before: np.ndarray
    after: np.ndarray
    valid: np.ndarray | None  # of `after`

    def rows(self, run: Run) -> "_Pages":
        old, new = (slice(first, first + run.length) for first in run[:2])
        return _Pages(
            self.before[old], self.after[new], None if self.valid is None else self.valid[new]
        )

    def transposed(self) -> "_Pages":
        valid = None if self.valid is None else self.valid.T.copy()
        return _Pages(cv2.transpose(self.before), cv2.transpose(self.after), valid)

    def is_unchanged(self, box: Box) -> bool:
        """Where it is, whatever moved around it."""
        old, new = self.before[block_of(box)], self.after[block_of(box)]
        return old.shape == new.shape and not patches_of(old, new, None)

    def is_ignored(self, box: Box) -> bool:
        within = block_of(clipped(box, self.after.shape[1::-1]))
        return self.valid is not None and self.valid[within].mean() < 0.1


Describe = Callable[[_Pages, list[Region]], Iterable[Region]]


def page_changes(
    before: np.ndarray, after: np.ndarray, valid: np.ndarray | None, density: float, align: bool
) -> list[Region]:
    """`before` has `density` pixels for one of `after`. The finer one is shrunk."""
    sizes = [image.shape[1::-1] for image in (after, before)]
    zooms = min(1, density), min(1, 1 / density)
    fine = before if density > 1 else after
    if density != 1:
        after, before = _shrunk(after, before, zooms[0]), _shrunk(before, after, zooms[1])
    if valid is not None:
        valid = (
            cv2.resize(valid.astype(np.float32), after.shape[1::-1], interpolation=cv2.INTER_AREA)
            > 0.99
        )
    width = min(before.shape[1], after.shape[1])
    pages = _Pages(before[:, :width], after[:, :width], None if valid is None else valid[:, :width])
    regions = with_moves(_changes(pages, align), pages.before, pages.after)
    if density != 1 and not regions:
        regions = _hidden_by_shrinking(pages, fine)
    is_wider = after.shape[1] > width and (valid is None or valid[:, width:].any())
    for kind, image in [("added", after)] * bool(is_wider) + [("removed", before)]:
        if (strip := (width, 0, image.shape[1] - width, len(image)))[2]:
            regions.append(Region(strip, _CERTAIN, kind, strip))
    return [
        replace(
            x,
            box=clipped(np.divide(x.box, zooms[0]), sizes[0]),
            before_box=clipped(np.divide(x.was, zooms[1]), sizes[1]),
        )
        for x in regions
    ]


def _shrunk(image: np.ndarray, other: np.ndarray, zoom: float) -> np.ndarray:
    """By the filter that comes closest to the other, which may be a shrunken copy."""
    if zoom == 1:
        return image
    size = other.shape[1], max(1, round(len(image) * zoom))
    if abs(size[1] - len(other)) <= _SLACK:  # as rounding leaves them
        size = other.shape[1], len(other)
    shrunk = [np.asarray(Image.fromarray(image).resize(size, x)) for x in Image.Resampling]
    return min(shrunk, key=lambda x: cv2.norm(x[: len(other)], other[: len(x)], cv2.NORM_L1))


def _hidden_by_shrinking(pages: _Pages, fine: np.ndarray) -> list[Region]:
    """Where print is too small to read, only an exact copy is known to be the same."""
    edges = [edges_of(image) for image in (pages.after, fine)]
    contrasts = [np.quantile(x[x > 4 * NOISE], 0.7) if x.max() > 4 * NOISE else 0 for x in edges]
    if contrasts[0] >= _LEGIBLE * contrasts[1] or pages.before.shape != pages.after.shape:
        return []
    gaps = gaps_between(pages.before, pages.after) * (pages.valid is None or pages.valid)
    box = box_of(gaps > NOISE / 2)
    return [Region(box, score_of(2 * int(gaps.max()) / NOISE), "altered", box)] if box else []


def _changes(pages: _Pages, align: bool) -> list[Region]:
    whole = Run(0, 0, min(len(pages.before), len(pages.after)))
    if whole.length == max(len(pages.before), len(pages.after)):
        if not (differing := box_of(gaps_between(pages.before, pages.after) > NOISE)):
            return []
        if align and (moved := _moved_whole(pages, differing)):
            return [moved]
    return _along(pages, _runs(pages), _in_bands) if align else _along(pages, [whole], _in_place)


def _along(pages: _Pages, runs: list[Run], describe: Describe) -> list[Region]:
    """What lies between the runs, and what differs within each."""
    regions, staying = [], []
    for run in runs:
        part, patches = pages.rows(run), []
        for patch in patches_of(part.before, part.after, part.valid):
            places = [shifted(patch.box, 0, first) for first in run[:2]]
            if abs(run.after - run.before) > _SLACK and all(map(pages.is_unchanged, places)):
                staying.append(patch.box)
            else:
                patches.append(patch)
        regions += [_placed(x, run) for x in describe(part, patches)]
    return [*_between(pages, runs, staying), *regions]


def _in_place(part: _Pages, patches: list[Region]) -> list[Region]:
    return things_of(part.before, part.after, patches, is_page=True)


def _upright(part: _Pages, patches: list[Region]) -> Iterable[Region]:
    """Of transposed pages, since words run across."""
    return map(_transposed, _in_place(part.transposed(), list(map(_transposed, patches))))


def _moved_whole(pages: _Pages, differing: Box) -> Region | None:
    """All that differs may be one block, which went both down and across."""
    view = clipped(widened(differing, 2, 2), pages.after.shape[1::-1])
    old, new = pages.before[block_of(view)], pages.after[block_of(view)]
    was, now = (box_of(edges_of(x) > NOISE) for x in (old, new))
    if not (was and now) or np.abs(np.subtract(was[:2], now[:2])).min() <= _SLACK:
        return None
    if pages.valid is not None or not look_alike(old, was, new, now):
        return None
    return Region(shifted(now, *view[:2]), _CERTAIN, "moved", shifted(was, *view[:2]))


def _runs(pages: _Pages) -> list[Run]:
    before, after = (cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) for x in (pages.before, pages.after))
    if pages.valid is not None:  # What is ignored stays as it was, and so has no say.
        rows = min(len(before), len(after))
        after[:rows] = np.where(pages.valid[:rows], after[:rows], before[:rows])
    return matching_rows(before, after)


def _in_bands(part: _Pages, patches: list[Region]) -> Iterator[Region]:
    """A word that grew, or a link that came, pushes the rest of its line along."""
    differs = np.zeros(len(part.after), bool)
    for _, top, _, height in (patch.box for patch in patches):
        differs[max(0, int(top) - _BAND_MARGIN) : int(top + height) + _BAND_MARGIN] = True
    in_place = []
    for top, bottom in spans_of(differs):
        own = [patch for patch in patches if top <= patch.box[1] < bottom]
        band = Run(top, top, bottom - top)
        runs = _runs(across := part.rows(band).transposed())
        if all(abs(run.after - run.before) <= _SLACK for run in runs):
            in_place += own
        else:
            found = list(map(_transposed, _along(across, runs, _upright)))
            yield from (_placed(x, band) for x in _joined_in_line(found))
    yield from _in_place(part, in_place)


def _joined_in_line(regions: list[Region]) -> list[Region]:
    """A word that became a longer one has both changed and made room."""
    joined: list[Region] = []
    for region in sorted(regions, key=lambda x: x.box[0] + x.was[0]):
        last = joined[-1] if joined else None
        is_next = last and any(
            b[0] - a[0] - a[2] < max(a[3], b[3])
            for a, b in ((last.box, region.box), (last.was, region.was))
        )
        if last and is_next and {last.kind, region.kind} != {"moved"}:
            boxes = around([last.box, region.box]), around([last.was, region.was])
            kind = last.kind if last.kind == region.kind else "altered"
            joined[-1] = Region(boxes[0], max(last.score, region.score), kind, boxes[1])
        else:
            joined.append(region)
    return joined


def _between(pages: _Pages, runs: list[Run], staying: list[Box]) -> Iterator[Region]:
    """What the rows between the runs are: a thing that came or went, or room that moved another."""
    height, width = pages.after.shape[:2]
    old = new = drift = 0  # the ends of the last run; how far empty rows have moved what follows
    moved: list[Region] = []
    for run in [*runs, Run(len(pages.before), height, 0)]:
        pushed = new - old
        for kind, image, first, end, sign in (
            ("removed", pages.before, old, run.before, -1),
            ("added", pages.after, new, run.after, 1),
        ):
            is_giving_way = sign * pushed < 0 and end - first <= abs(pushed) + _SLACK
            is_at_edge = not run.length or not (old or new)
            if first == end or (is_giving_way and not run.length):  # pushed out of the picture
                continue
            ink = _ink_of(image, first, end, staying)
            if is_at_edge and end - first <= _SLACK and len(pages.before) == height:
                ink = None
            if ink or not run.length:
                box = ink or (0, 0, width, end - first)
                if not pages.is_ignored(shifted(box, 0, new)):
                    yield Region(shifted(box, 0, new), _CERTAIN, kind, shifted(box, 0, old))
            elif not is_giving_way or drift:
                drift += sign * (end - first)
        if abs(drift) > _SLACK and run.length and (ink := _content_of(pages.rows(run), staying)):
            moved.append(
                Region(shifted(ink, 0, run.after), _CERTAIN, "moved", shifted(ink, 0, run.before))
            )
        old, new = run.before + run.length, run.after + run.length
    if moved:
        now, was = around([x.box for x in moved]), around([x.was for x in moved])
        if now[3] > _THIN:
            yield Region(now, _CERTAIN, "moved", was)
        else:
            yield Region(around([now, was]), _CERTAIN, "altered", around([now, was]))


def _free_columns(ink: np.ndarray, staying: list[Box]) -> np.ndarray:
    """Without those of a side bar, which stays while the rest moves."""
    is_free = np.ones(ink.shape[1], bool)
    for left, _, width, _ in staying:
        is_free[int(left) : int(left + width)] = False
    spans = spans_of(is_free)
    first, end = max(
        spans, key=lambda span: ink[:, span[0] : span[1]].sum(), default=(0, len(is_free))
    )
    return ink & (np.arange(len(is_free)) >= first) & (np.arange(len(is_free)) < end)


def _ink_of(image: np.ndarray, first: int, end: int, staying: list[Box]) -> Box | None:
    """Within those rows. None if they only repeat a row beside them."""
    rows = image[first:end]
    beside = [image[row : row + 1] for row in (first - 1, end) if 0 <= row < len(image)]
    if not beside:
        return None
    differs = [gaps_between(rows, row.repeat(len(rows), 0)) > 2 * NOISE for row in beside]
    ink = _free_columns(np.all(differs, 0), staying)
    return box_of(ink)


def _content_of(part: _Pages, staying: list[Box]) -> Box | None:
    """What changes from row to row, which a frame that runs all the way down does not."""
    if len(part.after) < 2:
        return 0, 0, part.after.shape[1], 1
    ink = gaps_between(part.after[1:], part.after[:-1]) > 2 * NOISE
    return box_of(_free_columns(ink if part.valid is None else ink & part.valid[1:], staying))


def _placed(region: Region, run: Run) -> Region:
    box, was = shifted(region.box, 0, run.after), shifted(region.was, 0, run.before)
    return replace(region, box=box, before_box=was)


def _transposed(region: Region) -> Region:
    box, was = ((top, left, height, width) for left, top, width, height in (region.box, region.was))
    return replace(region, box=box, before_box=was)
