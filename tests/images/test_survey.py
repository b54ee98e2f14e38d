import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from diffjax.images import Levels, level_warnings

RAMP = np.linspace(0, 1, 32 * 32).reshape(32, 32)


def written(folder, *images, **options):
    paths = [folder / f"{index}.tif" for index in range(len(images))]
    for path, values in zip(paths, images, strict=True):
        tifffile.imwrite(path, values, **options)
    return paths


@pytest.mark.parametrize(
    ("dtype", "top", "fault", "value_range"),
    [
        ("u2", 255, "all black", "0,255"),
        ("u2", 4000, "all black", "0,4095"),
        ("u2", 9000, "dark", "0,10000"),
        ("i2", 270, "all black", "0,270"),
        ("f4", 250, "clipped", "0,255"),
        ("f4", 1.5, "clipped", "0,1.5"),
        ("u1", 1, "all black", "0,1"),
    ],
)
def test_the_range_that_is_advised_ends_the_warning(tmp_path, dtype, top, fault, value_range):
    paths = written(tmp_path, *[(RAMP * top).astype(dtype)] * 3)
    [warning] = level_warnings(paths)
    assert warning.startswith("3 of 3") and fault in warning and f"from 0 to {top};" in warning
    assert warning.endswith(f"--value_range={value_range}.")
    assert level_warnings(paths, Levels(value_range=value_range)) == []


def test_sound_and_unreadable_images_give_no_warning(tmp_path):
    sound = [(RAMP * 50).astype("u1"), (RAMP * 60000).astype("u2"), RAMP * 1.05, RAMP > 0.999]
    assert level_warnings([*written(tmp_path, *sound), tmp_path / "gone.png"]) == []
    assert level_warnings([]) == []


def test_a_hot_pixel_does_not_hide_twelve_bits_in_a_colour_png(tmp_path):
    values = np.dstack([RAMP * 4095] * 3).astype(np.uint16)
    values[0, 0] = 65535
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    assert "--value_range=0,4095" in level_warnings([tmp_path / "a.png"])[0]


def test_a_range_that_is_too_narrow_is_reported(tmp_path):
    paths = written(tmp_path, (RAMP * 4095).astype("u2"))
    assert "clipped" in level_warnings(paths, Levels(value_range="0,255"))[0]


def test_a_black_image_among_sound_ones_is_named(tmp_path):
    paths = written(tmp_path, (RAMP * 255).astype("u1"), np.zeros((8, 8), "u1"))
    [warning] = level_warnings(paths)
    assert f"1 of 2 sampled images, such as {paths[1]}, come out all black" in warning


@pytest.mark.parametrize(
    ("shape", "photometric", "words"),
    [((8, 8, 4), "rgb", "--bands=1,2,3"), ((5, 8, 8), "minisblack", "only the first page")],
)
def test_bands_that_may_be_misread_are_reported(tmp_path, shape, photometric, words):
    paths = written(tmp_path, np.full(shape, 90, "u1"), photometric=photometric)
    assert words in level_warnings(paths)[0]
    assert level_warnings(paths, Levels(bands="1,2,3")) == []


def test_the_sample_is_bounded(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(100)]
    for path in paths:
        Image.new("L", (2, 2)).save(path)
    assert level_warnings(paths)[0].startswith("32 of 32 sampled")
