"""Pairs of maps, as every command and function reads them."""

import io
import sys

import numpy as np
import pytest
import tifffile
from rasterio import Affine

import diffjax
from diffjax.datasets.maps import ground_size, ground_warnings
from diffjax.errors import DataError
from diffjax.images import Levels, level_warnings, load_image
from diffjax.images.reading import read_pair
from diffjax.images.registration import matched_before
from diffjax.records import Pair
from tests import terrain
from tests.terrain import GROUND, PLACE, painted, write_cut, write_map, write_projected


def is_calm(*pair, **options):
    found = diffjax.changes(*pair, **options)
    return (found.changed, found.score, found.regions) == (False, 0, ())


@pytest.fixture
def cuts(tmp_path):
    """Their origins are 64 m apart."""
    return write_cut(tmp_path / "a.tif", GROUND, 0, 256), write_cut(
        tmp_path / "b.tif", GROUND, 128, 384
    )


@pytest.fixture
def without_rasterio(monkeypatch):
    return lambda: monkeypatch.setitem(sys.modules, "rasterio", None)


@pytest.mark.parametrize(
    "form", [str, lambda x: x.read_bytes(), lambda x: io.BytesIO(x.read_bytes())]
)
@pytest.mark.parametrize("tile", [0, 100])
def test_two_cuts_of_one_map_give_no_region(cuts, form, tile):
    assert is_calm(*map(form, cuts), tile=tile)


@pytest.mark.parametrize("crs", [terrain.UTM, None])
def test_boxes_are_in_the_after_images_pixels(tmp_path, crs):
    before = write_map(tmp_path / "a.tif", GROUND[:, 100:], PLACE @ Affine.translation(100, 0), crs)
    after = write_map(tmp_path / "b.tif", painted((60, 100, 100, 40)), crs=crs)
    (region,) = diffjax.changes(before, after).regions
    assert region.box[0] == 100 and np.abs(np.subtract(region.box, (100, 100, 60, 40))).max() <= 4


@pytest.mark.parametrize("zoom", [0.7, 3])
def test_other_pixel_sizes_give_no_region(tmp_path, zoom):
    before = write_projected(tmp_path / "a.tif", GROUND, terrain.MERCATOR, zoom)
    assert is_calm(before, write_map(tmp_path / "b.tif", GROUND))


def gapped(path, kind):
    gap = np.add.outer(np.arange(288), np.arange(384))[..., None] < 400  # more than half
    if kind == "mask":
        return write_map(path, GROUND * ~gap, mask=~gap[..., 0])
    if kind == "alpha":
        return write_map(path, np.dstack([GROUND, np.uint8(255) * ~gap]), alpha="yes")
    if kind == "NaN":
        return write_map(path, np.where(gap, np.nan, GROUND / 255).astype(np.float32))
    return write_map(path, np.where(gap, kind, GROUND), nodata=kind)


@pytest.mark.parametrize("kind", [0, 255, "NaN", "mask", "alpha"])
def test_no_data_is_never_a_change(tmp_path, kind):
    pair = (
        gapped(tmp_path / "a.tif", kind),
        write_map(tmp_path / "b.tif", painted((20, 20, 50, 50))),
    )
    assert is_calm(*pair) and is_calm(*pair[::-1], tile=128)
    trained_on, _ = matched_before(*pair, Levels(), False, tmp_path / "cache")
    assert load_image(trained_on).tobytes() == load_image(pair[1]).tobytes()


def test_a_gap_does_not_make_two_seasons_pass_for_a_steady_scene(tmp_path):
    pair = gapped(tmp_path / "a.tif", 0), write_map(tmp_path / "b.tif", GROUND[::-1])
    assert diffjax.changes(*pair).method == "features"


@pytest.mark.parametrize(
    ("values", "options", "levels"),
    [
        (GROUND, {"compress": "jpeg", "photometric": "ycbcr", "tiled": True}, Levels()),
        (GROUND[..., :1], {"photometric": "miniswhite"}, Levels()),
        (GROUND[..., :1].astype("u2") * 200, {"photometric": "miniswhite"}, Levels()),
        (np.dstack([GROUND, GROUND[..., 0]]), {}, Levels()),
        (
            np.dstack([GROUND, GROUND]).astype("u2") * 9,
            {"interleave": "band"},
            Levels("5,3,1", "0,3000"),
        ),
        (GROUND.astype("f4") / 255, {"nodata": -9999}, Levels()),
    ],
    ids=["JPEG", "white is zero", "and deep", "near infrared", "six bands", "floats"],
)
def test_a_window_looks_as_training_shows_that_part(tmp_path, values, options, levels):
    path = write_map(tmp_path / "a.tif", values, **options)
    window = read_pair(path, path, levels).crop((50, 60, 70, 80))
    whole = np.asarray(load_image(path, levels), int)
    for picture in (window.before, window.after):
        assert np.abs(load_image(picture, levels) - whole[60:140, 50:120]).mean() < 0.5
    assert window.valid is None


@pytest.mark.parametrize(
    "options",
    [
        {"place": PLACE @ Affine.translation(384, 0)},
        {"place": Affine(1e-5, 0, -100, 0, -1e-5, -5), "crs": terrain.DEGREES},
        {"mask": np.zeros((288, 384), bool)},
    ],
    ids=["beside it", "another continent", "no data"],
)
def test_maps_without_common_ground_are_refused(tmp_path, options):
    pair = write_map(tmp_path / "a.tif", GROUND, **options), write_map(tmp_path / "b.tif", GROUND)
    for read in (
        diffjax.changes,
        lambda a, b: matched_before(b, a, Levels(), False, tmp_path / "cache"),
    ):
        with pytest.raises(DataError, match=r"\.tif and .*\.tif have no common ground"):
            read(*pair)


def test_a_missing_coordinate_system_is_not_guessed(tmp_path, cuts):
    with pytest.raises(DataError, match="coordinate system"):
        diffjax.changes(write_map(tmp_path / "c.tif", GROUND, crs=None), cuts[1])


def test_a_map_that_is_cut_short_is_named(cuts):
    cuts[0].write_bytes(cuts[0].read_bytes()[:-9000])
    with pytest.raises(DataError, match=r"a\.tif: cannot be read"):
        diffjax.changes(*cuts)


def test_without_the_extra_only_maps_of_one_grid_are_compared(tmp_path, cuts, without_rasterio):
    pair = gapped(tmp_path / "c.tif", 255), write_map(tmp_path / "d.tif", GROUND)
    without_rasterio()
    assert is_calm(*pair)
    with pytest.raises(DataError, match=r"a\.tif and .*b\.tif state different.*\[maps\]"):
        diffjax.changes(*cuts)


def test_a_table_is_warned_of_pairs_on_different_ground(tmp_path, cuts, without_rasterio):
    near = write_map(tmp_path / "near.tif", GROUND[:, :256], PLACE @ Affine.translation(0.4, 0))
    zone = write_map(tmp_path / "zone.tif", GROUND[:, :256], crs="EPSG:32634")
    tifffile.imwrite(plain := tmp_path / "plain.tif", GROUND)
    others = near, plain, tmp_path / "absent.tif", cuts[1], zone
    pairs = [Pair(str(i), cuts[0], other, ()) for i, other in enumerate(others)]
    assert ground_warnings(pairs[:3]) == []
    (warning,) = ground_warnings(pairs)
    assert "2 of the 5 pairs" in warning and "b.tif" in warning and "one grid" in warning
    without_rasterio()
    assert "[maps]" in ground_warnings(pairs)[0]


def test_ground_sizes_are_true_metres(tmp_path):
    """Web Mercator's own are 1.7 times as long here."""
    for crs in (terrain.UTM, terrain.DEGREES, terrain.MERCATOR):
        path = write_projected(tmp_path / "a.tif", GROUND, crs)
        assert ground_size([Pair("", path, path, ())], Levels()) == pytest.approx(
            (192, 144), rel=0.04
        )


def test_a_map_too_large_to_read_whole_is_still_checked_for_its_scale(tmp_path, monkeypatch):
    path = write_map(tmp_path / "a.tif", np.full((1100, 1100, 1), 4000, np.uint16))
    monkeypatch.setattr("diffjax.images.problems.MAX_PIXELS", 10**6)
    monkeypatch.setattr("diffjax.images.survey._ENOUGH_PIXELS", 10**6)
    assert "--value_range=0,4095" in level_warnings([path])[0]
