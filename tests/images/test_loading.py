import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from diffjax.errors import DataError
from diffjax.images import MISSING, check_images, image_key, image_size, load_image

GREY = np.repeat(np.array([[0, 60, 200, 255]], np.uint8), 16, axis=1).repeat(32, axis=0)
CLEAN = Image.fromarray(GREY).convert("RGB")


def distance(a, b):
    assert (a.mode, a.size) == ("RGB", b.size)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def encoded(image, format):
    buffer = io.BytesIO()
    image.save(buffer, format)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("palette.png", CLEAN.quantize()),
        ("grey.png", CLEAN.convert("L")),
        ("grey_alpha.png", CLEAN.convert("LA")),
        ("alpha.png", CLEAN.convert("RGBA")),
        ("cmyk.jpg", CLEAN.convert("CMYK")),
        ("cmyk.tiff", CLEAN.convert("CMYK")),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("deep.tiff", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("float.tiff", Image.fromarray(GREY.astype(np.float32) / 255)),
        ("image.gif", CLEAN),
        ("image.webp", CLEAN),
        ("image.bmp", CLEAN),
    ],
)
def test_every_kind_of_file_gives_the_same_picture(tmp_path, name, image):
    image.save(tmp_path / name)
    assert distance(load_image(str(tmp_path / name)), CLEAN) < 2
    assert check_images([tmp_path / name]) == {}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / f"turned.{suffix}"
    CLEAN.rotate(90, expand=True).save(path, exif=exif)
    assert distance(load_image(path), CLEAN) < 2
    assert image_size(path) == CLEAN.size


def test_transparency_is_laid_over_white():
    assert load_image(Image.new("RGBA", (2, 2), (9, 9, 9, 0))).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("array", [GREY, GREY[..., None], GREY / 255, GREY * 1.0, GREY.astype(int)])
def test_arrays(array):
    assert distance(load_image(array), CLEAN) == 0


@pytest.mark.parametrize("array", [np.zeros((3, 8, 8)), GREY / 128 - 1, GREY * np.nan, None])
def test_arrays_that_are_no_picture_are_refused(array):
    with pytest.raises(DataError, match="the image array"):
        load_image(array)


def test_each_bad_file_has_its_own_problem(tmp_path, monkeypatch):
    monkeypatch.setattr("diffjax.images.problems.MAX_PIXELS", 5000)
    noise = Image.effect_noise((64, 64), 50)
    files = {
        "cut.png": (encoded(noise, "PNG")[:-500], "cannot be read"),
        "cut.jpg": (encoded(noise, "JPEG")[:-500], "cannot be read"),
        "page.png": (b"<html>", "not an image"),
        "huge.png": (encoded(Image.new("L", (100, 100)), "PNG"), "more than the limit"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    problems = check_images(tmp_path / name for name in [*files, "gone.png"])
    assert problems[tmp_path / "gone.png"] == MISSING
    for name, (_, words) in files.items():
        assert words in problems[tmp_path / name]
        with pytest.raises(DataError, match=name):
            load_image(tmp_path / name)


def test_the_key_follows_the_content_not_the_name(tmp_path):
    for name, content in {"a": b"1", "b": b"1", "c": b"2"}.items():
        (tmp_path / name).write_bytes(content)
    assert image_key(tmp_path / "a") == image_key(tmp_path / "b") != image_key(tmp_path / "c")


@pytest.mark.filterwarnings("ignore:::PIL")
@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "WEBP", "TIFF"]),
    st.integers(0, 200),
    st.binary(max_size=9),
)
def test_damaged_bytes_give_a_picture_or_a_clear_error(tmp_path_factory, format, at, junk):
    content = encoded(CLEAN, format)
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:at] + junk + content[at + 3 :])
    try:
        assert load_image(path).mode == "RGB"
    except DataError as error:
        assert str(path) in str(error)


def test_bytes_buffers_open_files_and_home_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    content, just_written = encoded(CLEAN, "PNG"), io.BytesIO()
    CLEAN.save(just_written, "TIFF")
    for name in ("a.png", "~old.png"):
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "a.png").open("rb") as file:
        forms = [content, bytearray(content), just_written, file, file, "~/a.png", "~old.png"]
        assert [distance(load_image(form), CLEAN) for form in forms] == [0] * len(forms)
    assert check_images([Path("~/a.png")]) == {}
    with (tmp_path / "a.png").open() as text, pytest.raises(DataError, match=r"a\.png.*'rb'"):
        load_image(text)
    with pytest.raises(DataError, match="bytes: is not an image"):
        load_image(b"<html>")


def test_png_and_jpeg_need_no_other_package(tmp_path):
    program = """if True:
        import sys
        sys.modules.update(tifffile=None, imagecodecs=None, pillow_heif=None)
        from pathlib import Path
        from diffjax.images import check_images, level_warnings, load_image
        paths = [Path(name) for name in sys.argv[1:]]
        print([load_image(path).size for path in paths], check_images(paths), level_warnings(paths))
    """
    paths = [tmp_path / "a.png", tmp_path / "a.jpg"]
    for path in paths:
        CLEAN.save(path)
    command = [sys.executable, "-c", program, *paths]
    output = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2])
    assert output == "[(64, 32), (64, 32)] {} []\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
def test_an_image_within_our_limit_draws_no_warning_from_pillow(monkeypatch, format):
    content = encoded(CLEAN, format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", CLEAN.width * CLEAN.height - 1)
    assert load_image(content).size == CLEAN.size


def test_a_lack_of_memory_is_not_blamed_on_the_file(monkeypatch):
    def allocate(*_):
        raise MemoryError

    content = encoded(CLEAN, "JPEG")
    monkeypatch.setattr(Image.core, "new", allocate)
    with pytest.raises(DataError, match="does not fit in the memory"):
        load_image(content)
