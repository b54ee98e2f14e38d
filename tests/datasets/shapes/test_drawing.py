import numpy as np
import pytest

from diffjax.datasets.shapes.drawing import Picture
from diffjax.datasets.shapes.scene import HOME, SHAPES, Solid, View, bounding_box


def pixels(*solids, view=HOME):
    return np.asarray(Picture(solids, view).load(), int)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("view", [HOME, View(-30, 10, -0.15, 0.4), View(55, -10, 0.15, -0.4)])
def test_box_fits_what_is_drawn(shape, view):
    solid = Solid("large", "red", "rubber", shape, x=20, y=-10, turn=30)
    image = pixels(solid, view=view)
    assert image.shape == (128, 192, 3)
    rows, columns = np.nonzero(image[..., 0] - image[..., 1] > 20)
    x, y, width, height = bounding_box(solid, view)
    drawn = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    np.testing.assert_allclose(drawn, (x, y, x + width, y + height), atol=1.5)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_metal_has_white_glare(shape):
    matte = Solid("small", "blue", "rubber", shape, turn=40)
    assert (pixels(matte).min(axis=-1) > 215).sum() == 0
    assert (pixels(matte._replace(material="metal")).min(axis=-1) > 215).sum() > 10


def test_near_solid_hides_far_one_from_either_side():
    red = Solid("large", "red", "rubber", "cylinder", y=-15)
    blue = Solid("large", "blue", "rubber", "cylinder", y=15)
    assert pixels(red, blue)[64, 96].argmax() == 0
    assert pixels(red, blue, view=View(azimuth=180))[64, 96].argmax() == 2


def test_light_changes_the_brightness():
    assert pixels(view=View(light=-0.2)).mean() + 30 < pixels(view=View(light=0.2)).mean()
