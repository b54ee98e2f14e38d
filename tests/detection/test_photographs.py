"""`diffjax.changes` on photographs, maps and scans."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

import diffjax
from diffjax.images.boxes import overlap
from experiments.finding_changes import has_changed, pairs_of
from tests import yards
from tests.cases import CASES


def photograph(seed=0, size=(320, 240), light=1.0, noise=0):
    grain = np.random.default_rng(noise).normal(0, 3, (*size[::-1], 3))
    return Image.fromarray((light * yards.ground(seed, size) + grain).clip(0, 255).astype(np.uint8))


def with_ball(image, left, top, side=40):
    ImageDraw.Draw(image).ellipse((left, top, left + side, top + side), "orange", "black", 2)
    return image


def test_exposure_and_a_soft_shadow_are_no_change():
    shadow = 1 - 0.3 * np.exp(-(((np.arange(320) - 100) / 90) ** 2))[None, :, None]
    for light in (0.9, 1.1, shadow):
        found = diffjax.changes(photograph(), photograph(light=light, noise=1))
        assert not found.changed and found.method == "pixels"


def test_a_fixed_camera_shows_a_small_thing_and_what_became_of_it():
    empty, left, right = (
        photograph(),
        *(with_ball(photograph(noise=x), x, 90, 16) for x in (50, 200)),
    )
    for pair, kind in (
        ((empty, left), "added"),
        ((left, empty), "removed"),
        ((left, right), "moved"),
    ):
        assert [region.kind for region in diffjax.changes(*pair).regions] == [kind]


def test_a_camera_that_moved_gives_a_box_in_each_image():
    before = with_ball(photograph(size=(400, 300)), 200, 150).crop((60, 30, 380, 270))
    found = diffjax.changes(before, photograph(size=(400, 300), noise=1).crop((0, 0, 320, 240)))
    (ball,) = found.regions
    assert (
        found.aligned
        and ball.kind == "removed"
        and ball.box == pytest.approx((200, 150, 41, 41), abs=3)
    )
    assert ball.before_box == pytest.approx((140, 120, 41, 41), abs=3)
    for boxes in (found.not_compared, found.before_not_compared):
        unseen = sum(width * height for *_, width, height in boxes)
        assert unseen == pytest.approx(320 * 240 - 260 * 210, rel=0.15)


def test_a_scans_frayed_edges_are_no_change_but_a_spur_is():
    def scan(seed, spur=False):
        widths = np.random.default_rng(seed).integers(0, 2, (160, 1))
        copper = np.abs(np.arange(160)[None] % 50 - 25) < 8 + widths
        copper[70:77, 80:92] |= spur
        return np.uint8(255) * copper

    assert not diffjax.changes(scan(0), scan(1)).changed
    (spur,) = diffjax.changes(scan(0), scan(1, spur=True)).regions
    assert overlap(spur.box, (80, 70, 12, 7)) and max(spur.box[2:]) < 20


@pytest.mark.slow
def test_unrelated_photographs_are_said_to_be(real_data):
    files = (
        real_data / f"moved-camera/images/{scene}_00_before.jpg" for scene in ("desk", "ramen")
    )
    found = diffjax.changes(*files)
    assert found.unrelated and found.changed and found.score == 1 and found.aligned is False


@pytest.mark.slow
def test_clouds_can_be_ignored_and_missing_ground_is_no_change():
    *maps, clouds = (CASES / f"clouds/{name}.tif" for name in ("before", "after", "clouds"))
    (roof,) = diffjax.changes(*maps, ignore=clouds).regions
    assert overlap(roof.box, (20, 90, 10, 10)) and len(diffjax.changes(*maps).regions) > 1
    whole, smaller = (
        diffjax.changes(
            CASES / f"a-strip-without-data/{x}.tif", CASES / "a-strip-without-data/summer.tif"
        )
        for x in ("spring", "spring-smaller")
    )
    assert not smaller.changed and smaller.score == pytest.approx(whole.score, abs=0.08)


def test_dark_deep_images_choose_their_own_range():
    files = [CASES / f"dark-files-in-python/{name}.tif" for name in ("before", "after")]
    assert diffjax.changes(*files).changed and diffjax.changes(*map(tifffile.imread, files)).changed
    with pytest.raises(diffjax.DiffjaxError, match=r"show nothing.*--value_range=0,4095"):
        diffjax.changes(*files, value_range="0,60000")


@pytest.mark.slow
def test_a_real_camera_that_moved(real_data):
    for task in pairs_of(str(real_data / "moved-camera/pairs.csv"), "val")[24:28]:
        found = diffjax.changes(*task.images)
        assert [x.kind for x in found.regions] == [task.cells["kind"]] * has_changed(task)


@pytest.mark.slow
def test_a_large_photograph_is_also_seen_in_tiles(real_data):
    """Twelve unchanged aerial pairs side by side, with one small thing."""
    tasks = [
        x for x in pairs_of(str(real_data / "levir-subset/pairs.csv"), "val") if not has_changed(x)
    ]
    before, after = (Image.new("RGB", (1536, 512)) for _ in range(2))
    for i, task in enumerate(tasks[:12]):
        for scene, file in zip((before, after), task.images, strict=True):
            scene.paste(Image.open(file), (i % 6 * 256, i // 6 * 256))
    found = diffjax.changes(before, with_ball(after, 840, 100, 44))
    assert any(x.kind == "added" and overlap(x.box, (840, 100, 44, 44)) for x in found.regions)
