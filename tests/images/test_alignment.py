import numpy as np
import pytest
from PIL import Image, ImageOps

from diffjax.images.motion import find_motion, moved
from tests.yards import ground, lit

WORLD = lit(ground(0, (600, 600)), np.random.default_rng(0))
AFTER = WORLD.crop((170, 200, 430, 400))


@pytest.mark.parametrize(
    "before",
    [
        WORLD.crop((196, 180, 456, 380)),
        ImageOps.invert(WORLD).crop((196, 180, 456, 380)),
        WORLD.rotate(12, Image.Resampling.BICUBIC).crop((170, 200, 430, 400)),
        WORLD.crop((144, 180, 456, 420)).resize((260, 200)),
        WORLD.crop((180, 190, 440, 390)).resize((1040, 800)),
    ],
    ids=["shifted", "in other light", "turned", "zoomed", "larger"],
)
def test_the_before_image_comes_to_lie_on_the_after_image(before):
    aligned = moved(before, AFTER, find_motion(before, AFTER))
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
    assert find_motion(before, AFTER) is None


def test_no_ground_that_both_images_show_is_faded():
    before, after = (Image.new("RGB", (2000, 40), colour) for colour in ("red", "blue"))
    pixels = np.asarray(moved(before, after, (1.0, 0, 10, 0, 1, 0)))
    assert (pixels[:, :10] == (0, 0, 255)).all() and (pixels[:, 10:] == (255, 0, 0)).all()
