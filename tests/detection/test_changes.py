"""`diffjax.changes` on screenshots."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFont

import diffjax
from diffjax.images.boxes import overlap
from diffjax.records import Changes
from tests import yards
from tests.cases import CASES

CALM = Changes(0.0, "pixels", changed=False, regions=(), aligned=True)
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
    assert replace(diffjax.changes(page(), NUISANCES[nuisance]()), sizes=None) == CALM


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


def test_a_threshold_drops_the_fainter_regions():
    after = page(total="952", button="#168a4a")
    button, digit = diffjax.changes(page(), after).regions
    between = (button.score + digit.score) / 2
    assert diffjax.changes(page(), after, threshold=between).regions == (button,)
    assert diffjax.changes(page(), after, threshold=1) == Changes(
        button.score, "pixels", regions=(), aligned=True
    )


def kinds(found):
    return [region.kind for region in found.regions]


def case(folder, before, after, **options):
    return diffjax.changes(*(CASES / folder / f"{name}.png" for name in (before, after)), **options)


with (CASES / "edited-pages/pairs.csv").open() as table:
    EDITED = {row["id"]: row for row in csv.DictReader(table)}


@pytest.mark.parametrize("name", EDITED)
def test_each_edit_of_a_page_is_one_region_of_its_kind(name):
    row, opposite = EDITED[name], {"added": "removed", "removed": "added"}
    files = [CASES / "edited-pages" / row[side] for side in ("before", "after")]
    found, swapped = diffjax.changes(*files), diffjax.changes(*files[::-1])
    assert found.changed == (row["changed"] == "1")
    assert sorted(kinds(swapped)) == sorted(opposite.get(kind, kind) for kind in kinds(found))
    assert set(kinds(found)) == {row["kind"]} or not row["kind"]
    for column, side in (("box_before", "before_box"), ("box_after", "box")):
        edits = [list(map(int, box.split())) for box in row[column].split(";") if box]
        boxes = [getattr(region, side) for region in found.regions]
        on_edit = [max(overlap(x, edit) for edit in edits) / (x[2] * x[3]) for x in boxes if edits]
        assert len(on_edit) == len(edits) and min(on_edit, default=1) > 0.8


@pytest.mark.parametrize(
    ("folder", "before", "after"),
    [
        ("pages-of-another-height", "bar", "wider-bar"),
        ("new-colours-on-a-gradient", "before", "after"),
        ("new-colours-on-a-gradient", "white", "black"),
        ("a-veil-taken-for-exposure", "before", "after"),
        ("pale-lines-and-grey-print", "before", "no-lines"),
        ("pale-lines-and-grey-print", "before", "grey-total"),
        ("white-on-transparent", "play", "pause"),
    ],
)
def test_a_page_has_no_exposure_and_nothing_too_pale(folder, before, after):
    for found in (case(folder, before, after), case(folder, after, before)):
        assert found.changed and found.score > 0.5 and found.method == "pixels"


def test_transparency_counts_but_not_the_colours_under_it():
    icon = np.array(Image.open(CASES / "white-on-transparent/play.png"))
    assert diffjax.changes(icon, Image.new("RGB", (96, 96), "white")).changed
    assert not diffjax.changes(icon, np.where(icon[..., 3:], icon, np.uint8([9, 99, 9, 0]))).changed


def test_a_taller_page_is_not_stretched():
    found = case("pages-of-another-height", "before", "taller")
    assert [(x.kind, x.box) for x in found.regions] == [("added", (0, 420, 480, 6))]
    assert found.sizes == ((480, 420), (480, 426))


@pytest.mark.parametrize("quality", [None, 85])
def test_an_edit_below_an_inserted_row_keeps_its_own_region(quality):
    before, after = (Image.open(CASES / f"an-inserted-row/{x}.png") for x in ("before", "after"))
    after.paste("red", (300, 250, 312, 262))
    row, mark = diffjax.changes(before, as_jpeg(after, quality) if quality else after).regions
    assert row.kind == mark.kind == "added" and lies_at(row, (14, 120, 467, 150))
    assert mark.box[1] - mark.before_box[1] == 30 and lies_at(mark, (300, 250, 312, 262))
    assert len(diffjax.changes(before, after, align=False).regions) > 5


def test_a_side_bar_may_stay_while_a_row_is_inserted_beside_it():
    pages = [Image.new("RGB", (700, 420), "white") for _ in range(2)]
    for whole, name in zip(pages, ("before", "after"), strict=True):
        whole.paste(page().crop((30, 40, 200, 280)), (0, 50))
        whole.paste(Image.open(CASES / f"an-inserted-row/{name}.png"), (220, 0))
    (row,) = diffjax.changes(*pages).regions
    assert row.kind == "added" and lies_at(row, (234, 120, 687, 150))


@pytest.mark.parametrize("way", [(0, 13), (9, 0), (-20, 30), (2, 0)])
def test_a_block_that_moved_is_one_region(way):
    before, after = (Image.new("RGB", (600, 480), "#f8f8f8") for _ in range(2))
    before.paste(block := page().crop((30, 50, 400, 340)), (60, 60))
    after.paste(block, (60 + way[0], 60 + way[1]))
    (moved,) = diffjax.changes(before, after).regions
    assert moved.kind == "moved" and moved.score > 0.5
    assert tuple(np.subtract(moved.box[:2], moved.before_box[:2])) == way


def test_detail_that_only_the_finer_image_holds_is_no_change():
    coarse, fine = (Image.open(CASES / f"a-finer-after-image/{x}.png") for x in ("coarse", "fine"))
    assert not (diffjax.changes(coarse, fine).changed or diffjax.changes(fine, coarse).changed)
    coarse.paste(coarse.crop((57, 345, 64, 357)), (72, 345))
    (digit,) = diffjax.changes(coarse, fine).regions
    assert lies_at(digit, (40, 690, 202, 714)) and digit.before_box[1] == pytest.approx(345, abs=4)


@pytest.mark.parametrize(
    "broken",
    [
        Image.new("RGB", (1, 1), "white"),
        page(total="952").resize((240, 180)),
        page(total="262").resize((120, 90)),
        page(total="952").resize((48, 36)),
    ],
    ids=["a blank pixel", "half the size", "a quarter", "a tenth"],
)
def test_a_shrunken_page_hides_nothing(broken):
    assert diffjax.changes(page(), broken).score > 0.5


@pytest.mark.parametrize(("left", "light"), [(4, 1), (0, 0.7)])
def test_a_photograph_behind_a_page_lowers_no_score(left, light):
    def over(card, left=0, light=1):
        ground = light * yards.ground(0, (1010, 700))[:, left : left + 1000]
        (whole := Image.fromarray(ground.clip(0, 255).astype(np.uint8))).paste(card, (260, 170))
        return whole

    alone = diffjax.changes(over(page()), over(page(total="952")))
    both = diffjax.changes(over(page()), over(page(total="952"), left, light))
    assert both.score >= alone.score > 0.5 and both.method == "pixels"


CLOCK, CURSOR = (410, 8, 60, 26), "104,336,12,28"


def test_boxes_and_masks_are_ignored(tmp_path):
    (mask := Image.new("1", (480, 420))).paste(1, (410, 8, 470, 34))
    mask.save(tmp_path / "mask.png")
    for clock in (CLOCK, mask, np.asarray(mask), tmp_path / "mask.png", mask.resize((240, 210))):
        assert not case("areas-to-ignore", "before", "later", ignore=[clock, CURSOR]).changed
    found = case("areas-to-ignore", "before", "later-and-wrong", ignore=CLOCK)
    assert [lies_at(x, (57, 345, 101, 357)) for x in found.regions] == [True]
    assert [overlap(box, CLOCK) > 1000 for box in found.not_compared] == [True]


@pytest.mark.parametrize(
    ("ignore", "cause"),
    [
        ("1,2,3", "X,Y,WIDTH,HEIGHT"),
        ((0, 0, 0, 5), "above 0"),
        (7, "neither a box nor a mask"),
        ("absent.png", "no such file"),
        (np.ones((50, 10)), "does not fit"),
        ((0, 0, 999, 999), "--ignore leaves"),
    ],
)
def test_a_bad_area_to_ignore_is_named(ignore, cause):
    with pytest.raises(diffjax.DiffjaxError, match=cause):
        diffjax.changes(page(), page(total="952"), ignore=ignore)


@pytest.mark.parametrize("ending", ["gif", "png", "webp", "tif"])
def test_a_later_frame_is_never_passed_over(tmp_path, ending):
    files = [tmp_path / f"{name}.{ending}" for name in "abc"]
    for file, frames in zip(files, ("12", "13", "42"), strict=True):
        first, second = (page(total=digit * 3).quantize(32).convert("RGB") for digit in frames)
        first.save(file, save_all=True, append_images=[second], lossless=True)
    with pytest.raises(diffjax.DiffjaxError, match="after their first frame"):
        diffjax.changes(*files[:2])
    assert not diffjax.changes(files[0], files[0].read_bytes()).changed
