import io
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, reject
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from diffjax.errors import DataError, SettingsError
from diffjax.images import Levels, check_images, image_size, load_image

DATA = Path(__file__).parent / "data"
COLOUR = np.random.default_rng(0).integers(0, 256, (20, 24, 3), np.uint8)
GEOTIFF = [(33550, "d", 3, (10, 10, 0))]


def pixels(image, **levels):
    return np.asarray(load_image(image, Levels(**levels))).astype(int)


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def banded(values, **options):
    """As GDAL writes more than 8 bits: grey, with further bands of no stated meaning."""
    if values.shape[2] == 1:
        return tiff(values[..., 0], **options)
    return tiff(values, photometric="minisblack", planarconfig="contig", **options)


def test_a_pictures_maximum_does_not_pick_its_scale():
    low, high = pixels(DATA / "float-to-1.00.tif"), pixels(DATA / "float-to-1.05.tif")
    assert low.mean() == pytest.approx(127.5, abs=1) and np.abs(low - high).max() <= 13
    for value_range, brightest in [("", 1), ("0,270", 236)]:
        low, high = (
            pixels(DATA / f"int16-to-{top}.tif", value_range=value_range) for top in (250, 270)
        )
        assert low.max() == brightest and np.abs(low - high).max() <= 20


@pytest.mark.parametrize(("value_range", "brightest"), [("", 39), ("0,10000", 255)])
def test_band_by_band_equals_interleaved(value_range, brightest):
    planar = pixels(DATA / "uint16-band-by-band.tif", value_range=value_range)
    assert (planar == pixels(DATA / "uint16-interleaved.tif", value_range=value_range)).all()
    assert planar.max() == brightest


def test_thirteen_bands_need_a_choice():
    path, levels = DATA / "thirteen-bands.tif", Levels("4,3,2", "0,10000")
    assert image_size(path) == (32, 32)
    assert "has 13 bands" in check_images([path])[path]
    assert check_images([path], levels) == {}
    with pytest.raises(DataError, match=r"thirteen-bands\.tif: has 13 bands.*--bands=4,3,2"):
        load_image(path)
    with pytest.raises(DataError, match="13 bands, too few for --bands=14"):
        load_image(path, Levels("14"))
    expected = tifffile.imread(path)[..., [3, 2, 1]] * 255.0 / 10000
    assert np.abs(np.asarray(load_image(path, levels)) - expected).max() < 0.501


def test_damage_inside_a_jpeg_fails_the_check():
    path = DATA / "damaged-inside.jpg"
    assert "cannot be read" in check_images([path])[path]


@pytest.mark.parametrize("name", ["near-infrared", "uint16", "float"])
def test_files_that_gdal_wrote_with_its_defaults(name):
    assert (pixels(DATA / f"gdal-{name}.tif") == (40, 80, 120)).all()


def test_a_fourth_band_is_transparency_unless_it_is_geographic_data():
    def rgba(fourth, **options):
        values = np.dstack([np.full((8, 8, 3), (40, 80, 120)), np.broadcast_to(fourth, (8, 8))])
        return tiff(values.astype(np.uint8), photometric="rgb", extrasamples=[2], **options)

    assert (pixels(rgba(30, extratags=GEOTIFF)) == (40, 80, 120)).all()
    mask = pixels(rgba([0, 255] * 4, extratags=GEOTIFF))
    assert mask[0, :2].tolist() == [[255, 255, 255], [40, 80, 120]]
    assert (pixels(rgba(30)) == (230, 234, 239)).all()
    assert (pixels(rgba(30), bands="1,2,3") == (40, 80, 120)).all()
    assert (pixels(rgba(30), bands="4,1,2") == (30, 40, 80)).all()


@pytest.mark.parametrize("compression", ["lzw", "zlib", "zstd", "packbits", "lzma", "lerc"])
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), (">u2", 65535), ("f4", 1), ("f8", 1)])
def test_compressions_and_types(compression, dtype, white):
    values = (COLOUR * (white / 255)).astype(dtype)
    options = {"predictor": True} if compression == "lzw" else {"tile": (16, 16)}
    if compression == "lerc":
        values = values.astype(values.dtype.newbyteorder("="))
    assert (pixels(banded(values, compression=compression, **options)) == COLOUR).all()


@pytest.mark.parametrize("extra", [[], [0], [1], [2]])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_colour_that_pillow_reads_too_has_the_same_pixels(dtype, extra):
    values = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (9, 7, 3 + len(extra)))
    content = tiff(values.astype(dtype), photometric="rgb", extrasamples=extra)
    assert (pixels(content) == pixels(Image.open(io.BytesIO(content)))).all()


def test_bands_stored_as_pages(tmp_path):
    bands = np.dstack([COLOUR, COLOUR // 2]).astype(np.uint16) * 257
    first = np.moveaxis(bands, 2, 0)
    stack = tiff(np.stack([first, first // 2]), imagej=True, metadata={"axes": "TCYX"})
    for content in (tiff(bands), tiff(first), tiff(first, metadata=None), stack):
        assert (pixels(content, bands="3,2,1") == COLOUR[..., ::-1]).all()
        (tmp_path / "a.tif").write_bytes(content)
        assert image_size(tmp_path / "a.tif") == (24, 20)
    assert (pixels(tiff(first)) == COLOUR[..., :1]).all()
    with pytest.raises(DataError, match="has 6 bands"):
        load_image(tiff(bands))


def test_orientation_of_a_scientific_file(tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(banded(np.rot90(COLOUR) / 255, extratags=[(274, "H", 1, 6)]))
    assert (pixels(path) == COLOUR).all() and image_size(path) == (24, 20)


def test_twelve_bits_in_a_colour_png_are_not_cut_to_four():
    content = imagecodecs.png_encode(np.rint(COLOUR * (4095 / 255)).astype(np.uint16))
    assert (pixels(content, value_range="0,4095") == COLOUR).all()


@pytest.mark.parametrize("mark", [-9999, float(np.finfo(np.float32).min)])
def test_missing_measurements_are_black(mark, caplog):
    values = np.array([[np.nan, mark, mark, mark, 0.2, 1]], np.float32)
    content = tiff(values, extratags=[(42113, "s", 0, str(mark))])
    assert pixels(content)[0, :, 0].tolist() == [0, 0, 0, 0, 51, 255]
    assert not caplog.text


@pytest.mark.parametrize(
    ("values", "value_range"),
    [(COLOUR.astype("f4"), "0,255"), (COLOUR.astype("i2") * 8 - 1024, "-1024,1016")],
)
def test_a_file_on_another_scale_is_refused_until_its_range_is_given(values, value_range):
    with pytest.raises(DataError, match=f"--value_range={value_range}$"):
        load_image(banded(values))
    assert (pixels(banded(values), value_range=value_range) == COLOUR).all()


def test_a_range_applies_to_bytes_only_if_bytes_can_hold_it():
    assert (pixels(COLOUR, value_range="0,4095") == COLOUR).all()
    assert (pixels(Image.fromarray(COLOUR % 2), value_range="0,1") == COLOUR % 2 * 255).all()


def test_levels_are_not_applied_twice():
    levels = Levels("3,2,1", "0,100")
    once = load_image(COLOUR, levels)
    assert load_image(once, levels).tobytes() == once.tobytes() != COLOUR.tobytes()


@pytest.mark.parametrize(
    ("dtype", "white"), [("f4", 1), ("f8", 255), ("f4", 65535), ("i2", 255), ("i8", 65535)]
)
def test_arrays_keep_their_scale_despite_a_hot_pixel(dtype, white):
    values = (COLOUR * (white / 255)).astype(dtype)
    values[0, 0] = 30 * white
    assert (pixels(values)[1:] == COLOUR[1:]).all()


def test_an_array_on_no_clear_scale_is_refused():
    with pytest.raises(DataError, match="--value_range"):
        load_image(np.where(COLOUR[..., 0] < 12, 200, 0.5))


@given(
    st.data(),
    st.sampled_from(["u1", "u2", "i2", "i4", "f4", "f8"]),
    st.sampled_from([1, 255, 4095, 65535]),
    st.sampled_from([1, 3, 4]),
    st.sampled_from(["array", "file", "geographic"]),
    st.sampled_from([{}, {}, {"value_range": "0,200"}, {"bands": "1"}]),
)
def test_changing_one_pixel_changes_no_other(data, dtype, top, bands, form, levels):
    def stored(values):
        if form == "array":
            return values
        tags = GEOTIFF if form == "geographic" else []
        if bands == 4:
            return tiff(values, photometric="rgb", extrasamples=[2], extratags=tags)
        return banded(values, extratags=tags)

    if dtype[0] != "f":
        top = min(top, np.iinfo(dtype).max)
    before = (data.draw(arrays(float, (4, 5, bands), elements=st.floats(0, 1))) * top).astype(dtype)
    after, at = before.copy(), data.draw(st.tuples(st.integers(0, 3), st.integers(0, 4)))
    after[at] = data.draw(arrays(dtype, bands))
    try:
        changed = pixels(stored(before), **levels) != pixels(stored(after), **levels)
    except DataError as error:
        assert "--value_range" in str(error) or "--bands" in str(error)
        reject()
    changed[at] = False
    assert not changed.any()


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_a_cut_tiff_is_never_read(compression):
    content = banded(COLOUR.astype(np.uint16), compression=compression, rowsperstrip=4)
    for length in range(4, len(content), 37):
        with pytest.raises(DataError, match="cannot be read"):
            load_image(content[:length])


@pytest.mark.parametrize(
    ("flag", "text"),
    [("bands", text) for text in ("0,1,2", "1,2", "1,2,3,4", "red", "1.5", "-1", 4)]
    + [("value_range", text) for text in ("4095", "5,5", "9,1", "0,inf", "nan,1", "0-9", (0, 1))],
)
def test_bad_levels_name_their_flag(flag, text):
    with pytest.raises(SettingsError, match=f"^--{flag}="):
        Levels(**{flag: text})


def test_heic_is_read_the_right_way_up():
    pytest.importorskip("pillow_heif")
    found = pixels(DATA / "turned.heic")
    assert image_size(DATA / "turned.heic") == found.shape[1::-1] == (64, 32)
    assert np.abs(found[16, [8, 56]] - [(200, 30, 30), (30, 30, 200)]).max() < 6


def test_heic_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(DataError, match=r"turned\.heic.*pip install pillow-heif"):
        load_image(DATA / "turned.heic")


@pytest.mark.parametrize(("dtype", "mark"), [("u2", 65535), ("u2", 0), ("u1", 255), ("i2", 32767)])
def test_no_data_looks_alike_whichever_value_marks_it(dtype, mark):
    values = np.array([[[mark] * 3, [mark, 0, 0], [100] * 3]], dtype)
    content = tiff(values, photometric="rgb", extratags=[(42113, "s", 0, str(mark))])
    red = [255 * bool(mark), 0, 0]
    assert pixels(content, value_range="0,255").tolist() == [[[0] * 3, red, [100] * 3]]


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65535), ("u2", 4095), ("f4", 1)])
def test_white_is_zero(dtype, top):
    content = tiff(np.array([[0, top / 5, top]], dtype), photometric="miniswhite")
    levels = {"value_range": "0,4095"} if top == 4095 else {}
    assert pixels(content, **levels)[0, :, 0].tolist() == [255, 204, 0]


@pytest.mark.parametrize("kind", ["bytes", "deep", "cmyk", "beneath"])
def test_a_thumbnail_is_not_taken_for_the_image(tmp_path, kind):
    values = {"deep": COLOUR.astype("u2") * 257, "cmyk": np.dstack([~COLOUR, 0 * COLOUR[..., 0]])}
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(COLOUR[::4, ::4], subfiletype=1, subifds=int(kind == "beneath"), metadata=None)
        colours = "separated" if kind == "cmyk" else "rgb"
        file.write(values.get(kind, COLOUR), photometric=colours, metadata=None)
    assert image_size(path) == (24, 20) and (pixels(path) == COLOUR).all()
