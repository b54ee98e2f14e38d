"""A file means the same whether it is read whole or window by window."""

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from rasterio.enums import ColorInterp

from diffjax.images import Levels, MapFile, Tags, load_image, read_tags, valid_pixels
from tests.terrain import GROUND, write_map

COLOUR = GROUND[:32, :48]
VALID = np.ones((32, 48), bool)
VALID[:16, :16] = False
GAPPED = COLOUR * VALID[..., None]
OPACITY = np.uint8(255) * VALID
PLACE = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 4e5, 6e6, 0))]
NO_DATA = (42113, "s", 0, "0")


def assert_both_ways_agree(path, levels):
    picture, valid = MapFile(path, levels).read((0, 0, 48, 32), (48, 32))
    assert read_tags(path).may_lack_data
    assert (valid == VALID).all() and (valid_pixels(path, levels) == VALID).all()
    assert np.abs(np.asarray(picture, int) - load_image(path, levels)).mean() < 0.5


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (GAPPED, {"nodata": 0}),
        (np.where(VALID[..., None], COLOUR / 255, np.nan), {}),
        (COLOUR, {"mask": VALID}),
        (COLOUR, {"mask": VALID, "compress": "jpeg", "photometric": "ycbcr"}),
        (np.dstack([COLOUR, OPACITY]), {"alpha": "yes"}),
        (np.dstack([GAPPED // 2, OPACITY // 4 * 3]), {"alpha": "premultiplied"}),
    ],
    ids=["no data", "NaN", "mask", "JPEG and mask", "alpha", "premultiplied"],
)
def test_gaps_in_a_map(tmp_path, values, options):
    assert_both_ways_agree(write_map(tmp_path / "a.tif", values, **options), Levels())


def test_no_data_in_a_palette(tmp_path):
    palette = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16) * 257
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, GAPPED[..., 0], colormap=palette, extratags=[*PLACE, NO_DATA])
    assert_both_ways_agree(path, Levels())


@pytest.mark.parametrize(("dtype", "opaque"), [("u2", 65535), ("i2", 32767), ("i4", 255)])
def test_alpha_after_four_bands(tmp_path, dtype, opaque):
    values = np.dstack([COLOUR, COLOUR[..., 0], VALID * opaque]).astype(dtype)
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, values, photometric="rgb", extrasamples=[0, 2], extratags=PLACE)
    assert_both_ways_agree(path, Levels("4,1,2", "0,255"))


def test_colours_that_only_gdals_own_tag_states(tmp_path):
    values = np.dstack([GAPPED, GAPPED[..., 0]]).astype("u2") * 257
    path = tmp_path / "a.tif"
    with rasterio.open(write_map(tmp_path / "b.tif", values, nodata=0)) as plain:
        profile = plain.profile
    with rasterio.open(path, "w", photometric="minisblack", **profile) as file:
        file.colorinterp = [ColorInterp[name] for name in ("red", "green", "blue", "undefined")]
        file.write(np.moveaxis(values, 2, 0))
    assert (np.asarray(load_image(path)) == GAPPED).all()
    assert_both_ways_agree(path, Levels())


def test_valid_pixels_are_upright(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.rot90(GAPPED), extratags=[NO_DATA, (274, "H", 1, 6)])
    assert (valid_pixels(tmp_path / "a.tif") == VALID).all()


def test_the_transparent_part_of_a_picture_holds_data(tmp_path):
    values = np.dstack([COLOUR, OPACITY])
    paths = [tmp_path / "a.png", tmp_path / "a.tif"]
    for path in paths:
        Image.fromarray(values).save(path)
    for image in (values, Image.fromarray(values), *paths, paths[0].read_bytes()):
        assert read_tags(image) == Tags()
        assert np.array_equal(valid_pixels(image), np.ones_like(VALID))
