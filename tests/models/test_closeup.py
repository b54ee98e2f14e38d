import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from diffjax.images.comparison import Tolerance, compare_pixels
from diffjax.models.closeup.proposals import CROP, MEASURES, proposals_of
from diffjax.models.closeup.reader import place_code
from tests.yards import ground

SCENE = ground(0, (160, 120)).clip(0, 200).astype(np.uint8)


def found(before, after, most=4):
    rows = proposals_of(compare_pixels(before, after, Tolerance()), most).astype(float)
    assert np.isfinite(rows).all()
    return rows[rows[:, 2] > 0]


@given(st.integers(0, 130), st.integers(0, 90), st.integers(4, 30), st.integers(4, 30))
def test_a_pasted_thing_is_measured_and_cut_out(x, y, width, height):
    after = SCENE.copy()
    after[y : y + height, x : x + width] = 255, 0, 255
    (row,) = found(SCENE, after)
    box = x + width / 2, y + height / 2, width, height
    np.testing.assert_allclose(row[:4] * (160, 120, 160, 120), box, atol=2.1)
    np.testing.assert_allclose(row[MEASURES:].reshape(CROP, CROP, 6)[18, 18, 3:], [1, -1, 1])


def test_the_strongest_changes_come_first_and_the_rest_are_dropped():
    after = SCENE.copy()
    for x, side in ((10, 5), (60, 15), (120, 10)):
        after[50 : 50 + side, x : x + side] = 255
    np.testing.assert_allclose(found(SCENE, after, 2)[:, 0] * 160, [67.5, 125], atol=1)


def as_jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=70)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize(
    "disturb",
    [
        as_jpeg,
        lambda x: (x * [1.25, 1.2, 1.1]).astype(np.uint8),
        lambda x: np.pad(x, [(3, 0), (2, 0), (0, 0)], "edge")[:120, :160],
        lambda x: np.asarray(Image.fromarray(x).resize((320, 240))),
    ],
    ids=["jpeg", "light", "shake", "size"],
)
def test_what_a_fixed_camera_does_anyway_is_no_change(disturb):
    assert not len(found(SCENE, disturb(SCENE)))


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 300, 3), (1300, 1100, 3)])
def test_images_of_any_size_give_numbers(shape):
    after = np.zeros(shape, np.uint8)
    after[: 1 + shape[0] // 50, : 1 + shape[1] // 50] = 255
    assert len(found(np.zeros(shape, np.uint8), after)) == (shape[0] > 1)


def test_a_place_is_told_by_its_ninth():
    centres = np.array([[0.3, 0.1], [0.36, 0.1], [0.5, 0.7], [1, 1]], np.float32)
    assert np.asarray(place_code(centres, ()))[:, :9].argmax(1).tolist() == [0, 1, 7, 8]
