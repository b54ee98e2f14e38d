"""A tile's evidence of change, pixel by pixel, from which outlines are drawn across tiles."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from diffjax.images.boxes import around
from diffjax.images.geometry import clipped
from diffjax.images.tiling import OVERLAP
from diffjax.records import Region, Tile

KINDS = ("added", "removed", "altered")  # its channels; a move is a removal and an addition
# An outline runs along the first, if the evidence in it reaches the second. Of things that touch,
# each has a core of the third.
EDGE, SURE, CORE = 0.375, 0.5, 0.6
FINENESS = 8  # of its pixels along a backbone's cell


def graded(values: np.ndarray, *marks: float) -> np.ndarray:
    """Any measure of change as evidence, from its values at the three levels and at most."""
    return np.interp(values, [0, *marks], [0, EDGE, SURE, CORE, 1]).astype(np.float32)


def enlarged(cells: np.ndarray) -> np.ndarray:
    import cv2

    values = cells.astype(np.float32)
    return cv2.resize(values, None, fx=FINENESS, fy=FINENESS, interpolation=cv2.INTER_CUBIC)


def cells_of(regions: Sequence[Region], grid: tuple[int, int]) -> np.ndarray:
    """[h, w, kinds], of regions whose boxes are in shares of the grid."""
    cells, size = np.zeros((*grid, len(KINDS)), np.float32), grid[::-1]
    for region in regions:
        kind = KINDS.index(region.kind if region.kind in KINDS else "altered")
        for box in region.footprint:
            left, top, width, height = clipped(np.multiply(box, size * 2), size)
            cells[top : top + height, left : left + width, kind] = max(region.score, 2 * EDGE)
    return cells


def packed(values: np.ndarray, valid: np.ndarray | None) -> str:
    """[h, w, kinds] as a PNG in base64, which is small enough to keep for every tile of a map."""
    if valid is not None:
        known = (
            Image.fromarray(valid).convert("L").resize(values.shape[1::-1], Image.Resampling.BOX)
        )
        values = values * (np.asarray(known) == 255)[..., None]
    if values.sum(-1).max() < EDGE / 2:
        values = values.mean((0, 1), keepdims=True)
    levels = np.rint(255 * values.clip(0, 1)).astype(np.uint8)
    Image.fromarray(levels).save(content := io.BytesIO(), "PNG", compress_level=1)
    return base64.b64encode(content.getvalue()).decode()


class Mosaic:
    """The tiles' evidence as one picture. Where they overlap, each fades into the other."""

    def __init__(self, tiles: Sequence[Tile[Any]]):
        self._evidence = [base64.b64decode(tile.result.evidence) for tile in tiles]
        self.frame = around([tile.box for tile in tiles])
        sizes = np.array([Image.open(io.BytesIO(x)).size for x in self._evidence])
        boxes = np.array([tile.box for tile in tiles], float)
        self.width, self.height = np.rint(
            (sizes.clip(min=FINENESS) / boxes[:, 2:]).max(0) * self.frame[2:]
        ).astype(int)
        self.zoom = np.divide((self.width, self.height), self.frame[2:])
        starts = boxes[:, :2] - self.frame[:2]
        self._starts, self._ends = (
            np.rint(x * self.zoom).astype(int) for x in (starts, starts + boxes[:, 2:])
        )

    def rows(self, top: int, bottom: int) -> np.ndarray:
        """[rows, width, kinds], from 0 to 255."""
        sums = np.zeros((bottom - top, self.width, len(KINDS)), np.float32)
        weights = np.full((bottom - top, self.width, 1), 1e-9, np.float32)
        for i in np.flatnonzero((self._starts[:, 1] < bottom) & (self._ends[:, 1] > top)):
            (left, first), (right, last) = self._starts[i], self._ends[i]
            picture = Image.open(io.BytesIO(self._evidence[i]))
            values = np.asarray(
                picture.resize((right - left, last - first), Image.Resampling.BILINEAR)
            )
            own = slice(max(0, top - first), bottom - first)
            across, down = _fading(right - left, last - first)
            weight = np.outer(down[own], across)[..., None]
            place = slice(max(0, first - top), last - top), slice(left, right)
            sums[place] += weight * values[own]
            weights[place] += weight
        return np.rint(sums / weights).astype(np.uint8)


def _fading(*lengths: int) -> Iterator[np.ndarray]:
    for length in lengths:
        centres = np.arange(length, dtype=np.float32) + 0.5
        yield (np.minimum(centres, length - centres) / (OVERLAP * length)).clip(max=1)
