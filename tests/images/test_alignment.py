import numpy as np
import pytest
from PIL import Image, ImageOps

from diffjax.images.alignment import find_motion, moved
from diffjax.images.masks import read_mask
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


@pytest.mark.parametrize(
    ("mode", "mark", "name"),
    [
        ("1", 1, "a.png"),
        ("L", 1, "a.png"),
        ("I;16", 1, "a.tif"),
        ("P", 2, "a.png"),
        ("RGBA", "red", "a.png"),
        ("RGB", "white", "a.jpg"),
    ],
)
def test_masks_are_read_however_they_were_saved(tmp_path, mode, mark, name):
    image = Image.new(mode, (40, 30))
    if mode == "P":
        image.putpalette([255, 255, 255, 9, 9, 9, 0, 0, 0])
    image.paste(mark, (5, 10, 25, 20))
    image.save(tmp_path / name)
    mask = read_mask(tmp_path / name)
    assert mask[10:20, 5:25].all() and mask.sum() == 200
