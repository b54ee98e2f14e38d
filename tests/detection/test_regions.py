import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from diffjax.detection.calibration import fit_calibration, probabilities
from diffjax.detection.regions import MOST_REGIONS, placed, regions_of
from diffjax.images.pair import ImagePair, Picture
from diffjax.images.tiling import tile_boxes
from diffjax.metrics.regions import region_iou
from diffjax.records import Region


def painted(boxes, size):
    canvas = np.zeros(size[::-1], int)
    for x, y, width, height in boxes:
        assert min(x, y) >= 0 and x + width <= size[0] and y + height <= size[1]
        canvas[y : y + height, x : x + width] += 1
    return canvas


@given(arrays(float, (5, 6), elements=st.floats(0, 1), fill=st.nothing()))
def test_boxes_cover_the_cells_above_the_threshold_and_come_best_first(scores):
    regions = placed(regions_of(scores, scores > 0.6), (0, 0, 60, 50))
    covered = painted([region.box for region in regions], (60, 50))[5::10, 5::10] > 0
    assert len(regions) == MOST_REGIONS or covered[scores > 0.6].all()
    assert [r.score for r in regions] == sorted((r.score for r in regions), reverse=True)


def test_a_bent_road_gets_a_box_for_each_arm():
    scores = np.zeros((10, 10))
    scores[1, 1:9] = scores[2:9, 8] = 1
    boxes = [region.box for region in placed(regions_of(scores, scores > 0), (0, 0, 10, 10))]
    assert len(boxes) == 2 and np.array_equal(painted(boxes, (10, 10)), scores)


def test_tight_boxes_leave_out_an_empty_corner_and_keep_the_largest_of_too_many():
    cells = np.zeros((20, 20), bool)
    cells[:6, :6], cells[:3, :3] = True, False
    regions = placed(regions_of(cells * 0.9, cells), (0, 0, 20, 20))
    assert np.array_equal(painted([region.box for region in regions], (20, 20)), cells)
    scores = cells * 0.9
    scores[10::2, ::2] = 1
    regions = placed(regions_of(scores, scores > 0), (0, 0, 20, 20))
    assert len(regions) == MOST_REGIONS and regions[-1].box == (0, 0, 6, 6)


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
