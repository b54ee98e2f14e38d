"""Maps and pictures are read as GDAL or a viewer shows them, or refused with the cause."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import rasterio
from PIL import Image, ImageCms
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

import diffjax
from diffjax.errors import DataError
from diffjax.images import Levels, MapFile, capacity, load_image
from diffjax.images.ground import located_pair
from tests.terrain import GROUND, PLACE, UTM, painted, write_map

ROOF, WHOLE = (200, 120, 30, 20), ((0, 0, 384, 288), (384, 288))
CORNER = np.indices((288, 384)).sum(0) < 150


def boxes(*images, **options):
    return [region.box for region in diffjax.changes(*images, **options).regions]


@pytest.fixture
def before(tmp_path):
    return write_map(tmp_path / "before.tif", GROUND)


@pytest.mark.parametrize("fill", [0, 255])
def test_a_border_without_a_no_data_value_is_no_change_but_a_patch_is(
    before, tmp_path, fill, caplog
):
    pixels = painted(ROOF, fill)
    pixels[CORNER] = fill
    after = write_map(tmp_path / "after.tif", pixels)
    assert boxes(before, after) == boxes(after, before) == [ROOF]
    assert "states no no-data value" in caplog.text


def test_the_white_ground_of_a_drawn_plan_is_no_border(tmp_path):
    plan = np.full_like(GROUND, 255)
    plan[40:80, 40:120] = 90
    assert MapFile(write_map(tmp_path / "plan.tif", plan), Levels()).read(*WHOLE)[1].all()


def test_the_fringe_that_jpeg_leaves_around_no_data_is_no_change(before, tmp_path):
    pixels = GROUND * ~CORNER[..., None]
    after = write_map(tmp_path / "after.tif", pixels, nodata=0, compress="jpeg", jpeg_quality=90)
    valid = MapFile(after, Levels()).read(*WHOLE)[1]
    assert not valid[CORNER].any() and valid[:, 200:].all() and not boxes(before, after)


@pytest.mark.parametrize(("dtype", "bands"), [("uint8", "3,2,1"), ("int16", ""), ("int16", "1")])
def test_an_alpha_band_marks_missing_ground_under_any_bands_and_type(tmp_path, dtype, bands):
    pixels = np.dstack([GROUND, np.full(CORNER.shape, 255)]).astype(dtype)
    pixels[CORNER] = 7, 7, 7, 0
    path = write_map(tmp_path / "a.tif", pixels, photometric="rgb", alpha="yes")
    picture, valid = MapFile(path, Levels(bands, "0,255")).read(*WHOLE)
    assert (valid == ~CORNER).all()
    assert (np.asarray(picture)[..., 0] == GROUND[..., int(bands[:1] or 1) - 1])[valid].all()


@pytest.mark.parametrize(("dtype", "infrared"), [("uint8", 0), ("uint16", 0), ("uint16", 1)])
def test_bands_that_are_stated_as_blue_green_red_are_shown_so(tmp_path, dtype, infrared):
    path = write_map(tmp_path / "a.tif", GROUND[..., [2, 1, 0, *[1] * infrared]].astype(dtype))
    with rasterio.open(path, "r+") as file:
        order = ColorInterp.blue, ColorInterp.green, ColorInterp.red, ColorInterp.undefined
        file.colorinterp = order[: file.count]
    levels = Levels(value_range="0,255")
    for picture in (load_image(path, levels), MapFile(path, levels).read(*WHOLE)[0]):
        assert (np.asarray(picture) == GROUND).all()


def test_maps_that_state_other_offsets_are_compared_in_the_same_numbers(tmp_path):
    paths = []
    for name, pixels, offset in (("a", GROUND, 0), ("b", painted(ROOF), 1000)):
        paths.append(write_map(tmp_path / f"{name}.tif", 8 * pixels.astype("uint16") + offset))
        with rasterio.open(paths[-1], "r+") as file:
            file.scales, file.offsets = [1e-4] * 3, [-offset / 1e4] * 3
    assert boxes(*paths, value_range="0,3000") == boxes(*paths[::-1]) == [ROOF]


def test_pictures_that_world_files_place_apart_are_refused(tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, pixels in zip(paths, (GROUND, painted(ROOF)), strict=True):
        Image.fromarray(pixels).save(path)
        path.with_suffix(".pgw").write_text("0.5\r\n0\r\n0\r\n-0.5\r\n400000\r\n6000000\r\n")
    assert len(boxes(*paths)) == 1
    paths[1].with_suffix(".pgw").write_text("0.5\n0\n0\n-0.5\n400050.0\n6e6\n")
    with pytest.raises(DataError, match=r"a\.png is placed by a world file.*gdalwarp"):
        diffjax.changes(*paths)


def test_a_map_with_only_control_points_is_refused_beside_another(before, tmp_path):
    points = [GroundControlPoint(y, x, *(PLACE @ (x + 9, y))) for x, y in ((0, 0), (9, 0), (0, 9))]
    after = write_map(tmp_path / "after.tif", GROUND, None, gcps=points)
    with pytest.raises(DataError, match=r"after\.tif is placed by control points.*gdalwarp"):
        diffjax.changes(before, after)


def test_a_south_up_map_has_its_change_in_the_true_direction(before, tmp_path):
    place = PLACE @ Affine.translation(0, 288) @ Affine.scale(1, -1)
    after = write_map(tmp_path / "after.tif", painted((20, 20, 30, 20))[::-1], place, UTM)
    (region,) = diffjax.changes(before, after).regions
    assert region.box == (20, 248, 30, 20) and "150 m²" in region.phrase
    assert region.phrase.endswith("in the north-west")


def test_maps_of_mars_are_compared_and_refused_as_polygons_for_that_cause(tmp_path):
    mars = "+proj=eqc +R=3396190"
    paths = [
        write_map(tmp_path / f"{i}.tif", x, crs=mars) for i, x in enumerate((GROUND, painted(ROOF)))
    ]
    assert boxes(*paths) == [ROOF]
    with pytest.raises(DataError, match="not both maps of the Earth"):
        located_pair(*paths, Levels())


def test_a_stack_of_bands_is_refused_with_the_way_to_join_them(before, tmp_path):
    stack = f'<VRTDataset rasterXSize="1"><SourceFilename>{before}</SourceFilename></VRTDataset>'
    with pytest.raises(DataError, match=r"is a VRT.*gdal_translate"):
        diffjax.changes(stack.encode(), before)
    with pytest.raises(DataError, match="gdal_merge -separate"):
        diffjax.changes(tmp_path, before)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_a_colour_profile_is_applied(kind):
    """This one has red and green swapped, which no rounding can blur."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"gXYZ", b"rXYZ").replace(b"----", b"gXYZ")
    swapped = swapped.replace(*(name.encode("utf-16-be") for name in ("sRGB", "gRsB")))
    plain, tagged = io.BytesIO(), io.BytesIO()
    Image.fromarray(GROUND).save(plain, "PNG", icc_profile=profile)
    Image.fromarray(GROUND[..., [1, 0, 2]]).save(tagged, kind, icc_profile=swapped, lossless=True)
    assert np.abs(np.asarray(load_image(tagged), int) - GROUND).max() <= 1
    assert (np.asarray(load_image(plain)) == GROUND).all() and not boxes(plain, tagged)


def test_a_15_bit_jpeg_2000_keeps_its_values():
    content = imagecodecs.jpeg2k_encode(10 * GROUND[..., 0].astype("uint16"), bitspersample=15)
    assert (np.asarray(load_image(content, Levels("", "0,2550")))[..., 0] == GROUND[..., 0]).all()


def test_pictures_that_cannot_fit_in_memory_are_refused_undecoded(monkeypatch):
    header = b"BM" + struct.pack("<IHHIIiiHH", 0, 0, 0, 54, 40, 12_000, 12_000, 1, 24) + bytes(24)
    monkeypatch.setattr(capacity, "_free_bytes", lambda: 2e9)
    with pytest.raises(DataError, match=r"288,000,000 pixels.* 2\.0 GB are free"):
        diffjax.changes(header, header)
