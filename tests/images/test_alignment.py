import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from diffjax.images import Levels
from diffjax.images.reading import read_pair
from diffjax.images.registration import match
from tests.yards import ground, lit

WORLD = lit(ground(0, (600, 600)), np.random.default_rng(0))
AFTER = WORLD.crop((170, 200, 430, 400))


def matched(before, after=AFTER):
    return match(read_pair(before, after, Levels()), True)


@pytest.mark.parametrize(
    "before",
    [
        WORLD.crop((196, 180, 456, 380)),
        ImageOps.invert(WORLD).crop((196, 180, 456, 380)),
        WORLD.rotate(12, Image.Resampling.BICUBIC).crop((170, 200, 430, 400)),
        WORLD.crop((144, 180, 456, 420)).resize((260, 200)),
        WORLD.crop((180, 190, 440, 390)).resize((1040, 800)),
        WORLD.rotate(70, Image.Resampling.BICUBIC).crop((170, 170, 430, 430)),
    ],
    ids=["shifted", "in other light", "turned", "zoomed", "larger", "turned far"],
)
def test_the_before_image_comes_to_lie_on_the_after_image(before):
    aligned = matched(before).before
    middles = [np.asarray(image.convert("L"))[50:150, 60:200].ravel() for image in (aligned, AFTER)]
    assert aligned.size == AFTER.size and abs(np.corrcoef(*middles)[0, 1]) > 0.95


@pytest.mark.parametrize(
    "before",
    [
        lit(ground(1, (260, 200)), np.random.default_rng(0)),
        Image.new("RGB", (260, 200)),
        Image.new("RGB", (400, 1)),
    ],
    ids=["elsewhere", "black", "a line"],
)
def test_it_says_when_it_cannot(before):
    assert matched(before).aligned is False


def test_ground_that_only_the_after_image_shows_is_not_compared():
    pair = matched(WORLD.crop((222, 200, 482, 400)))
    ((left, top, width, height),) = pair.not_compared()
    assert (left, top, height) == (0, 0, 200) and width == pytest.approx(52, abs=5)
    assert pair.to_before.box((100, 50, 20, 10)) == (48, 50, 20, 10)
    assert np.array_equal(pair.before, AFTER)


def test_a_still_pair_is_left_as_it_is():
    before = lit(np.asarray(AFTER), np.random.default_rng(1))
    pair = matched(before)
    assert pair.aligned and pair.motion is None and np.array_equal(pair.before, before)


def test_a_grid_that_lies_over_both_images_does_not_hide_the_camera_s_motion():
    def under_grid(image, light):
        draw = ImageDraw.Draw(image := image.copy())
        for place in range(20, 260, 60):
            draw.line((place, 0, place, 200), (light,) * 3)
        return image

    pair = matched(under_grid(WORLD.crop((196, 180, 456, 380)), 255), under_grid(AFTER, 235))
    assert pair.to_before.box((100, 50, 20, 10)) == (74, 70, 20, 10)


def test_one_thing_that_moved_on_a_plain_ground_is_not_taken_for_the_camera():
    before, after = (Image.new("RGB", (260, 200), "grey") for _ in range(2))
    before.paste(AFTER.crop((0, 0, 70, 70)), (60, 60))
    after.paste(AFTER.crop((0, 0, 70, 70)), (90, 70))
    assert matched(before, after).motion is None


def test_straight_lines_are_laid_on_each_other_and_do_not_slide():
    def board(zoom):
        draw = ImageDraw.Draw(image := Image.new("RGB", (160, 160)))
        for left, right in ((-60, -48), (-20, 5), (50, 58)):
            draw.rectangle((80 + zoom * left, 0, 80 + zoom * right, 160), "white")
        return image

    pair = matched(board(0.9), board(1))
    assert np.abs(np.subtract(pair.before, board(1), dtype=int)).mean() < 5
    assert pair.to_before.box((70, 70, 20, 20)) == pytest.approx((71, 71, 18, 18), abs=2)
