import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rasterio import Affine
from rasterio.crs import CRS
from scipy import ndimage

from diffjax.images.boxes import touching
from diffjax.images.grid import Grid
from diffjax.reports.areas import Area
from diffjax.reports.geojson import feature
from tests.terrain import PLACE, UTM

BOXES = st.lists(st.tuples(*[st.integers(0, 12)] * 2, *[st.integers(1, 6)] * 2), max_size=8)
FRAME = [(0, 0, 30, 10), (0, 20, 30, 10), (0, 10, 10, 10), (20, 10, 10, 10)]


def polygon(boxes, place=PLACE, crs=UTM):
    grid = Grid((100, 100), place, CRS.from_string(crs))
    return feature(Area(boxes, [1.0] * len(boxes), {}), grid, {"score": "mine"})


def runs_anticlockwise(ring):
    x, y = np.subtract(ring, ring[0]).T
    return x[:-1] @ y[1:] > x[1:] @ y[:-1]


@given(BOXES)
def test_boxes_that_touch_become_one_polygon_of_their_area(boxes):
    covered = np.zeros((20, 20), bool)
    for x, y, width, height in boxes:
        covered[y : y + height, x : x + width] = True
    areas, count = ndimage.label(covered)
    groups = touching(boxes)
    assert len(groups) == count
    for group in groups:
        x, y, *_ = boxes[group[0]]
        area = polygon([boxes[i] for i in group])["properties"]["area_m2"]
        assert area == pytest.approx((areas == areas[y, x]).sum() / 4, rel=0.01)


@pytest.mark.parametrize("place", [PLACE, PLACE @ Affine.scale(1, -1), PLACE @ Affine.rotation(30)])
def test_rings_follow_the_right_hand_rule(place):
    found = polygon(FRAME, place)
    rings = found["geometry"]["coordinates"]
    assert list(map(runs_anticlockwise, rings)) == [True, False]
    assert all(ring[0] == ring[-1] for ring in rings)
    assert rings[0][0] == pytest.approx([13.469, 54.138], abs=0.001)
    assert (found["properties"]["score"], found["properties"]["input_score"]) == (1, "mine")


def test_a_change_on_the_antimeridian_is_cut_there():
    found = polygon([(0, 0, 100, 100)], Affine(100, 0, 815_000, 0, -100, 8_140_000), "EPSG:32760")
    assert found["geometry"]["type"] == "MultiPolygon"
    assert all(np.ptp(part[0], 0).max() < 0.2 for part in found["geometry"]["coordinates"])
    assert found["properties"]["area_m2"] == pytest.approx(1e8, rel=0.01)
