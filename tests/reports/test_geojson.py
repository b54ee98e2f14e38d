import json

import numpy as np
import pytest
from rasterio import Affine
from rasterio.crs import CRS

from diffjax.errors import DataError
from diffjax.images.grid import Grid
from diffjax.records import Changes, Region
from diffjax.reports.geojson import geojson_of
from diffjax.reports.polygons import Layer
from tests.terrain import DEGREES, PLACE, UTM


def square(first, last):
    return (first, first), (first, last), (last, last), (last, first), (first, first)


def written(outline, place=PLACE, crs=UTM, cells=None):
    layer, found = Layer(), Changes(1, regions=(Region((0, 0, 1, 1), 1.0, outline=outline),))
    layer.add(found, Grid((100, 100), place, CRS.from_string(crs)), cells or {})
    layer.add_error(DataError("b.tif: no such file"), {"name": "b"})
    return json.loads(geojson_of(layer.features), parse_constant=pytest.fail)["features"]


def runs_anticlockwise(ring):
    x, y = np.subtract(ring, ring[0]).T
    return x[:-1] @ y[1:] > x[1:] @ y[:-1]


@pytest.mark.parametrize("place", [PLACE, PLACE @ Affine.scale(1, -1), PLACE @ Affine.rotation(30)])
def test_rings_follow_the_right_hand_rule(place):
    rings = written((square(0, 30), square(10, 20)), place)[0]["geometry"]["coordinates"]
    assert list(map(runs_anticlockwise, rings)) == [True, False]
    assert all(ring[0] == ring[-1] for ring in rings)
    assert rings[0][0] == pytest.approx([13.469, 54.138], abs=0.001)


@pytest.mark.parametrize(
    ("place", "crs"),
    [
        (Affine(100, 0, 815_000, 0, -100, 8_140_000), "EPSG:32760"),
        (Affine(0.001, 0, 179.95, 0, -0.001, -16), DEGREES),
    ],
)
def test_a_change_on_the_antimeridian_is_cut_there(place, crs):
    geometry = written((square(0, 100),), place, crs)[0]["geometry"]
    assert geometry["type"] == "MultiPolygon"
    for (ring,) in geometry["coordinates"]:
        assert np.ptp(ring, 0).max() < 0.2 and np.abs(ring).max() == 180


def test_longitudes_over_180_are_written_as_western_ones():
    geometry = written((square(0, 100),), Affine(0.001, 0, 260, 0, -0.001, 30), DEGREES)[0][
        "geometry"
    ]
    assert np.min(geometry["coordinates"][0], 0) == pytest.approx([-100, 29.9])


def test_the_users_cells_and_a_failure_are_kept_as_valid_json():
    cells = {"Score": "mine", "id": 7, "depth": float("nan"), "more": [float("inf")]}
    polygon, failure = written((square(0, 9),), cells=cells)
    told = polygon["properties"]
    assert (told["score"], told["input_Score"], told["id"], told["input_id"]) == (1, "mine", 1, 7)
    assert (told["depth"], told["more"]) == (None, [None])
    assert failure["geometry"] is None and "no such file" in failure["properties"]["error"]
