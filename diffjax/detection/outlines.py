"""One outline for each thing that changed, however many tiles it lies in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import contourpy
import numpy as np
import shapely
from scipy import ndimage

from diffjax.detection.evidence import CORE, EDGE, KINDS, SURE, Mosaic
from diffjax.detection.regions import best_first, joined_tiles
from diffjax.images.geometry import Homography
from diffjax.images.grid import Grid
from diffjax.records import Box, Caption, Region, Tile
from diffjax.text.wording import phrase_on_map, plain_phrase

_STRIP = 256  # rows of the mosaic that are blended at once
_LEVEL = int(255 * EDGE) + 0.5
_LEAST_CORE = 6  # pixels
_TOLERANCE = 0.3  # of the mosaic's pixel, by which an outline is simplified
_LEAST_HOLE = 0.02  # of the area around it


def outlines_of(
    tiles: Sequence[Tile[Any]], to_before: Homography, ground: Grid | None
) -> tuple[Region, ...]:
    """Also those that are not `SURE`. A tile without evidence has no say."""
    if not (tiles := [tile for tile in tiles if tile.result.evidence]):
        return ()
    mosaic, regions = Mosaic(tiles), []
    first, last = np.array(mosaic.frame[:2]), np.add(mosaic.frame[:2], mosaic.frame[2:])
    for corner, values, own in _patches(mosaic):
        rings = [
            ((x + corner) / mosaic.zoom + first).clip(first, last) for x in _rings(values, own)
        ]
        left, top = np.floor(rings[0].min(0) + 0.25).astype(int).tolist()
        right, bottom = np.ceil(rings[0].max(0) - 0.25).astype(int).tolist()
        box = left, top, max(1, right - left), max(1, bottom - top)
        score = round(min(1.0, int(values[own].sum(1).max()) / 255), 3)
        outline = tuple(tuple(map(tuple, ring.round(2).tolist())) for ring in rings)
        kind = KINDS[values[own].sum(0).argmax()]
        regions.append(Region(box, score, kind, to_before.box(box), outline=outline))
    if regions and ground and ground.is_on_earth:
        areas = ground.square_metres([region.outline for region in regions])
        regions = [replace(x, area_m2=round(y, 2)) for x, y in zip(regions, areas, strict=True)]
    return best_first(regions)


def with_phrase(region: Region, frame: Box, ground: Grid | None, is_sure: bool = True) -> Region:
    """Unless it is sure of the kind, the phrase says only that something changed."""
    told = region if is_sure else replace(region, kind="altered")
    if ground and region.area_m2 is not None:
        return replace(region, phrase=phrase_on_map(told, ground.bearing(region.box)))
    return replace(region, phrase=plain_phrase(told, frame))


def outlined_caption(
    tiles: Sequence[Tile[Caption]], frame: Box, to_before: Homography, ground: Grid | None
) -> Caption:
    """Each outline goes to the changed tile that shows most of it, or else is dropped."""
    boxes = np.array([tile.box for tile in tiles], float)
    changed = np.array([tile.result.changed for tile in tiles])
    owned: list[list[Region]] = [[] for _ in tiles]
    for region in outlines_of(tiles, to_before, ground) if changed.any() else ():
        start, end = region.box[:2], np.add(region.box[:2], region.box[2:])
        sides = np.minimum(end, boxes[:, :2] + boxes[:, 2:]) - np.maximum(start, boxes[:, :2])
        shown = sides.clip(min=0).prod(1) * changed
        if region.score >= SURE and shown.any():
            is_sure = not tiles[owner := shown.argmax()].result.unfamiliar
            owned[owner].append(with_phrase(region, frame, ground, is_sure))
    tiles = [
        Tile(tile.box, replace(tile.result, regions=tuple(regions), evidence=""))
        for tile, regions in zip(tiles, owned, strict=True)
    ]
    return joined_tiles(tiles)


def _patches(mosaic: Mosaic) -> Iterator[tuple[tuple[int, int], np.ndarray, np.ndarray]]:
    """Each one's corner, the evidence around it, and which of those pixels are its own.

    Only the rows of unfinished patches are held, so that a vast map takes little memory.
    """
    held, top = np.zeros((0, mosaic.width, len(KINDS)), np.uint8), 0
    while (bottom := top + len(held)) < mosaic.height:
        # More at once while much is held, or a long patch would be labelled over and over.
        ends = [*range(bottom, mosaic.height, _STRIP), mosaic.height][: 2 + len(held) // _STRIP]
        held = np.concatenate([held, *map(mosaic.rows, ends, ends[1:])])
        labels = ndimage.label(held.sum(-1, dtype=np.uint16) > _LEVEL)[0]
        kept = len(held) - 1
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            left, first = max(0, columns.start - 1), max(0, rows.start - 1)
            if rows.stop == len(held) and ends[-1] < mosaic.height:
                kept = min(kept, first)
                continue
            near = slice(first, rows.stop + 1), slice(left, columns.stop + 1)
            own = labels[near] == label
            yield from (((left, top + first), held[near], x) for x in _things(held[near], own))
            held[near][own] = 0
        held, top = held[kept:], top + kept


def _things(values: np.ndarray, own: np.ndarray) -> Iterator[np.ndarray]:
    """Houses in a row touch. Each has a core of its own, and takes the pixels nearest to that."""
    cores = ndimage.label(own & (values.sum(-1) >= 255 * CORE))[0]
    labels = np.flatnonzero(np.bincount(cores.ravel())[1:] >= _LEAST_CORE) + 1
    if len(labels) < 2 or KINDS[values[own].sum(0).argmax()] == "altered":
        yield own
        return
    nearest = cores[
        *ndimage.distance_transform_edt(~np.isin(cores, labels), return_indices=True)[1]
    ]
    for label in labels:
        yield ndimage.binary_propagation(cores == label, mask=own & (nearest == label))


def _rings(values: np.ndarray, own: np.ndarray) -> list[np.ndarray]:
    """The outer ring and the holes of a patch, finer than its pixels."""
    heights = values.sum(-1, dtype=float)
    heights[(heights > _LEVEL) & ~own] = 0
    contours: Any = contourpy.contour_generator(z=np.pad(heights, 1), fill_type="OuterOffset")
    (points,), (offsets,) = contours.filled(_LEVEL, np.inf)
    outer, *holes = map(shapely.Polygon, np.split(points - 0.5, offsets[1:-1]))
    holes = [hole.exterior for hole in holes if hole.area > _LEAST_HOLE * outer.area]
    shape = shapely.Polygon(outer.exterior, holes).simplify(_TOLERANCE)
    return [np.array(ring.coords) for ring in (shape.exterior, *shape.interiors)]
