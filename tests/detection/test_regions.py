import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy import ndimage

from diffjax.detection.calibration import fit_calibration, probabilities
from diffjax.detection.kinds import MOST_REGIONS, regions_among
from diffjax.detection.regions import placed
from diffjax.images.boxes import covering, touching
from diffjax.images.geometry import Homography
from diffjax.images.layers import Picture
from diffjax.images.pair import ImagePair
from diffjax.images.tiling import tile_boxes
from diffjax.metrics.regions import region_iou
from diffjax.records import Region


def painted(boxes, size):
    canvas = np.zeros(size[::-1], int)
    for x, y, width, height in boxes:
        assert min(x, y) >= 0 and x + width <= size[0] and y + height <= size[1]
        canvas[y : y + height, x : x + width] += 1
    return canvas


@given(arrays(bool, (5, 6), fill=st.nothing()))
def test_boxes_cover_each_cell_once_and_touch_as_the_cells_do(cells):
    boxes = covering(cells)
    assert np.array_equal(
        painted(np.rint(np.reshape(boxes, (-1, 4)) * [6, 5, 6, 5]).astype(int), (6, 5)), cells
    )
    assert len(touching(boxes)) == ndimage.label(cells)[1]


def regions_where(before, after):
    """Of grids in which each number is a kind of cell, and 0 the ground."""
    cells, size = before != after, before.shape[::-1]
    grids = (np.eye(4)[x] for x in (before, after))
    found = regions_among(*grids, cells * 0.9, ndimage.label(cells)[0], cells)
    return placed(found, (0, 0, *size), Homography.stretching(size, (2 * size[0], 2 * size[1])))


def test_a_bent_road_is_one_region_with_a_part_for_each_arm():
    before, after = np.zeros((2, 10, 10), int)
    after[1, 1:9] = after[2:9, 8] = 1
    (road,) = regions_where(before, after)
    assert (road.kind, road.box, road.before_box) == ("added", (1, 1, 8, 8), (2, 2, 16, 16))
    assert np.array_equal(painted(road.parts, (10, 10)), after)
    assert regions_where(after, before)[0].kind == "removed"


def test_only_the_same_thing_has_moved():
    before, same, other, replaced = np.zeros((4, 12, 12), int)
    before[1:4, 1:4], same[7:10, 6:9], other[7:10, 6:9], replaced[1:4, 1:4] = 1, 1, 2, 2
    (moved,) = regions_where(before, same)
    assert (moved.kind, moved.box, moved.before_box) == ("moved", (6, 7, 3, 3), (2, 2, 6, 6))
    assert {x.kind for x in regions_where(before, other)} == {"added", "removed"}
    assert [x.kind for x in regions_where(before, replaced)] == ["altered"]


def test_of_too_many_regions_the_largest_are_kept():
    before, after = np.zeros((2, 20, 20), int)
    after[:6, :6] = after[10::2, ::2] = 1
    regions = regions_where(before, after)
    assert len(regions) == MOST_REGIONS and regions[0].box == (0, 0, 6, 6)


@given(st.tuples(st.integers(1, 300), st.integers(1, 300)), st.integers(32, 200))
def test_tiles_are_of_one_size_and_cover_the_scene(size, side):
    picture = Picture(Image.new("RGB", size))
    tiles = tile_boxes(ImagePair((picture, picture), (None, None)), (side, side))
    assert painted(tiles, size).all() and len({tile[2:] for tile in tiles}) == 1


def test_iou_counts_the_cells_that_are_touched():
    mask = np.zeros((64, 64), bool)
    mask[15:17, 0] = True  # two cells
    regions = [Region((0, 0, 17, 16), 1.0)]  # one of those, and another
    assert region_iou(regions, mask, (64, 64)) == 1 / 3
    assert region_iou(regions, mask.repeat(2, 0).repeat(2, 1), (64, 64)) == 1 / 3
    assert (
        region_iou([], mask, (64, 64)) == 0 and region_iou(regions, ~mask & mask, (64, 64)) is None
    )


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 4000)
    truth = 1 / (1 + np.exp(-logits))
    line = fit_calibration(3 * logits + 2, rng.random(4000) < truth)
    assert np.abs(probabilities(3 * logits + 2, line) - truth).max() < 0.04
