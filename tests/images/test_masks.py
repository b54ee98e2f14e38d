import numpy as np
import pytest
import tifffile
from PIL import Image

from diffjax.images.masks import mask_warnings, read_mask

MARKED = np.zeros((32, 40), bool)
MARKED[8:16, 16:24] = True
BYTES = np.uint8(255) * MARKED


def no_data(value):
    return {"extratags": [(42113, "s", 0, str(value))]}


def with_palette(entries, palette):
    image = Image.fromarray(entries.astype(np.uint8))
    image.putpalette(palette)
    return image


def with_border(values, mark):
    values = values.copy()
    values[:, :8] = mark
    return values


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("bits.png", Image.fromarray(MARKED)),
        ("bits.tif", Image.fromarray(MARKED)),
        ("ones.png", Image.fromarray(MARKED.astype(np.uint8))),
        ("deep.png", Image.fromarray(MARKED.astype(np.uint16))),
        ("red-on-clear.png", Image.fromarray(np.dstack([BYTES, ~BYTES, ~BYTES, BYTES]))),
        ("white.jpg", Image.fromarray(BYTES).convert("RGB")),
        ("white-is-entry-0.png", with_palette(~MARKED, [255, 255, 255, 0, 0, 0])),
        ("colour-map.png", with_palette(MARKED, [68, 1, 84, 253, 231, 37])),
    ],
)
def test_masks_are_read_however_they_were_saved(tmp_path, name, image):
    image.save(tmp_path / name)
    assert (read_mask(tmp_path / name) == MARKED).all()


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (MARKED.astype("f8"), {}),
        (MARKED.astype("i8"), {}),
        (BYTES, {"compression": "lerc"}),
        (with_border(MARKED.astype("f4"), np.nan), {}),
        (with_border(MARKED.astype("u1"), 255), no_data(255)),
        (with_border(MARKED.astype("i2"), -9999), no_data(-9999)),
        (
            with_border(MARKED.astype("u1"), 9),
            no_data(9) | {"colormap": np.tile(257 * np.arange(256, dtype="u2"), (3, 1))},
        ),
        (np.rot90(MARKED).astype("u2"), {"extratags": [(274, "H", 1, 6)]}),
    ],
)
def test_scientific_masks(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "mask.tif", values, **options)
    assert (read_mask(tmp_path / "mask.tif") == MARKED).all()


def test_other_conventions_and_missing_files_are_counted(tmp_path):
    masks = {
        "plain.png": BYTES,
        "white-ground.png": np.dstack([BYTES | 255, ~BYTES, ~BYTES]),
        "one-and-two.tif": MARKED.astype(np.uint8) + 1,
        "clear-hole.png": np.dstack([BYTES | 90] * 3 + [~BYTES]),
    }
    for name, values in masks.items():
        Image.fromarray(values).save(tmp_path / name)
    missing, full = mask_warnings(tmp_path / name for name in [*masks, "absent.png"])
    assert missing.startswith("1 of the 5") and "absent.png: no such file" in missing
    assert full.startswith("3 of the 5") and "white-ground.png" in full and "0 where" in full
    assert mask_warnings([tmp_path / "plain.png"]) == []
