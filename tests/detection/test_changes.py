"""`diffjax.changes` on steady scenes, which are compared by their pixels."""

import io

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFont

import diffjax
from diffjax.images.comparison import RENDERING, compare_pixels
from diffjax.records import Changes
from tests import yards

CALM = Changes(0.0, "pixels", changed=False, regions=())
TOTAL, BUTTON, ICON = (40, 250, 130, 270), (40, 290, 160, 325), (440, 15, 450, 25)


def page(total="252", button="#2563eb", icon=True, ink="#222", left=0.0, zoom=1, size=(480, 360)):
    """With a `zoom`, it is drawn large and shrunk, which smooths its edges in another way."""
    image = Image.new("RGB", (size[0] * zoom, size[1] * zoom), "#f8f8f8")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14 * zoom)

    def fill(box, colour):
        image.paste(colour, tuple(zoom * x for x in box))

    def write(text, x, y, colour):
        for i, letter in enumerate(text):
            draw.text((zoom * (x + left + 8.4 * i), zoom * y), letter, colour, font)

    fill((0, 0, size[0], 40), "#1f2937")
    fill(BUTTON, button)
    if icon:
        fill(ICON, "gold")
    for row in range(7):
        write(f"Item {row}, boxed and sent abroad: ${17 * row}.50", 40, 60 + 26 * row, "#222")
    write(f"Total ${total}", *TOTAL[:2], ink)
    return image.reduce(zoom)


def as_jpeg(image, quality):
    image.save(content := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(content).convert("RGB")


def noisy(image, deviation, gain=1.0):
    noise = np.random.default_rng(deviation).normal(0, deviation, np.shape(image))
    return Image.fromarray((gain * np.asarray(image) + noise).round().clip(0, 255).astype(np.uint8))


def lies_at(region, corners):
    x, y, width, height = region.box
    inward = np.subtract((x, y, x + width, y + height), corners) * [1, 1, -1, -1]
    return inward.min() >= -16


EDITS = {
    "digit": ({"total": "952"}, TOTAL),
    "similar digit": ({"total": "262"}, TOTAL),
    "ink": ({"ink": "#c00"}, TOTAL),
    "hue": ({"button": "#168a4a"}, BUTTON),
    "shade": ({"button": "#1d4ed8"}, BUTTON),
    "icon": ({"icon": False}, ICON),
}
NUISANCES = {
    "JPEG": lambda: as_jpeg(page(), 50),
    "sensor noise": lambda: noisy(page(), 6),
    "darker": lambda: noisy(page(), 0, 0.93),
    "overexposed": lambda: noisy(page(), 2, 1.08),
    "letters between pixels": lambda: page(left=0.5),
    "other anti-aliasing": lambda: page(zoom=3),
    "moved by a pixel": lambda: ImageChops.offset(page(), 1, 0),
    "another size": lambda: page().resize((960, 720)),
}


@pytest.mark.parametrize("quality", [None, 80])
@pytest.mark.parametrize("edit", EDITS)
def test_a_small_change_gets_one_box(edit, quality):
    options, corners = EDITS[edit]
    after = as_jpeg(page(**options), quality) if quality else page(**options)
    found = diffjax.changes(page(), after)
    assert len(found.regions) == 1 and lies_at(found.regions[0], corners)
    assert found.changed and found.score > 0.5


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_the_same_page_is_quiet(nuisance):
    assert diffjax.changes(page(), NUISANCES[nuisance]()) == CALM


@pytest.mark.parametrize("tile", [0, 361])
def test_a_digit_is_found_anywhere_on_a_large_page(tile):
    before, after = (Image.new("RGB", (1921, 1083), "white") for _ in range(2))
    before.paste(page(), (1200, 530))
    after.paste(page(total="952"), (1200, 530))
    (region,) = diffjax.changes(before, after, tile=tile).regions
    assert lies_at(region, np.add(TOTAL, (1200, 530) * 2))


@pytest.mark.parametrize("size", [(1, 1), (3, 70)])
def test_tiny_images_are_compared(size):
    images = [Image.new("RGB", size, colour) for colour in ("black", "red")]
    assert [diffjax.changes(image, image) for image in images] == [CALM] * 2


def test_a_page_whose_layout_moved_is_still_compared_by_pixels():
    found = diffjax.changes(page(), ImageChops.offset(page(), 0, 13))
    assert found.changed and found.method == "pixels"


def test_photographs_that_differ_everywhere_are_left_to_the_features():
    one, other = (Image.fromarray(yards.ground(x).clip(0, 255).astype(np.uint8)) for x in (0, 1))
    assert not compare_pixels(np.asarray(one), np.asarray(other), RENDERING).steadiness
    assert diffjax.changes(one, noisy(one, 5, 1.1)) == CALM


def test_a_threshold_drops_the_fainter_regions():
    after = page(total="952", button="#168a4a")
    button, digit = diffjax.changes(page(), after).regions
    between = (button.score + digit.score) / 2
    assert diffjax.changes(page(), after, threshold=between).regions == (button,)
    assert diffjax.changes(page(), after, threshold=1) == Changes(
        button.score, "pixels", regions=()
    )


def test_a_change_that_crosses_tiles_is_one_region():
    (region,) = diffjax.changes(page(), page(button="#168a4a"), tile=np.int64(100)).regions
    assert lies_at(region, BUTTON) and region.box[2] >= BUTTON[2] - BUTTON[0]


def test_stretching_an_image_of_another_shape_draws_a_warning(caplog):
    diffjax.changes(page().resize((240, 180)), page(), tile=256)
    assert not caplog.text
    diffjax.changes(page(size=(480, 400)), page(), tile=256)
    assert "different shapes (480x400 and 480x360)" in caplog.text
