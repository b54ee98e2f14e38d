from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from diffjax.records import AttentionMaps, Caption, Changes, Region
from diffjax.reports.figure import figure_of
from diffjax.reports.heat import to_heat
from tests.reports.synthetic_runs import pair_of

GRAYS = pair_of(*[Image.new("RGB", (300, 200), (128, 128, 128))] * 2)


@pytest.mark.parametrize(("side", "column"), [(0, 1), (1, 4)])
def test_figure_is_brightest_where_the_model_looked(side, column):
    words = np.zeros((2, 2, 4, 6))
    words[:, side, 2, column] = 1
    figure = figure_of(GRAYS, Caption("it moved", ("it", "moved"), AttentionMaps(words)))
    pixels = np.asarray(figure, int)[-380:]
    rows, columns = np.nonzero(pixels[..., 1] - pixels[..., 2] > 10)
    assert columns.mean() == pytest.approx(32 + side * 576 + (column + 0.5) * 560 / 6, abs=3)
    assert rows.mean() == pytest.approx(380 - 32 - 1.5 * 373 / 4, abs=3)


@pytest.mark.parametrize("text", ["a long caption " * 30, "x" * 400])
def test_long_caption_wraps_inside_the_margin(text):
    figure = figure_of(GRAYS, Caption(text))
    assert figure.height > figure_of(GRAYS, Caption("short")).height + 100
    assert np.asarray(figure)[:, -28:].min() == 255


def test_all_remarks_fit_inside_the_margin():
    doubts = {"untrained": True, "reversed": True, "unfamiliar": True}
    caption = Caption("short", changed=True, confidence=0.5, change_probability=0.9, **doubts)
    figure = figure_of(GRAYS, replace(caption, sizes=((3000, 2000), (300, 200))))
    assert figure.height > figure_of(GRAYS, Caption("short")).height
    assert np.asarray(figure)[:, -28:].min() == 255


def test_images_of_any_size_and_mode_give_a_figure_of_bounded_size():
    caption = Caption("", (), AttentionMaps(np.zeros((0, 2, 3, 3))))
    figure = figure_of(pair_of(Image.new("L", (2, 4000)), Image.new("RGBA", (4000, 1))), caption)
    assert figure.mode == "RGB" and max(figure.size) < 2000


@pytest.mark.parametrize("size", [(1280, 800), (800, 16_000), (6000, 4000)])
def test_every_pixel_of_a_small_change_is_shown_from_both_images(size):
    prints = np.random.default_rng(0).integers(0, 256, (2, 12, 30, 3), np.uint8)
    boxes, images = [(700, 300, 30, 12), (650, 700, 30, 12)], []
    for pixels, box in zip(prints, boxes, strict=True):
        images.append(Image.new("RGB", size, "white"))
        images[-1].paste(Image.fromarray(pixels), box[:2])
    found = Changes(0.9, changed=True, regions=(Region(boxes[1], 0.9, "moved", boxes[0]),))
    figure = np.asarray(figure_of(pair_of(*images), found))
    for pixels in prints:
        x, y = cv2.minMaxLoc(cv2.matchTemplate(figure, pixels, cv2.TM_SQDIFF))[2]
        assert (figure[y : y + 12, x : x + 30] == pixels).all()
        assert (figure[y - 5 : y, x + 20] == (0x53, 0xB1, 0xFD)).all(1).any()


def test_characters_that_no_font_has_are_reported(caplog):
    figure_of(GRAYS, Caption("plain"))
    assert not caplog.text
    figure_of(GRAYS, Caption("unassigned \U000e0fff \U00050000"))
    assert "No installed font" in caplog.text


def test_uniform_or_broken_attention_shows_no_peak():
    assert not to_heat(np.array([0.25, 0.25 + 1e-6, 0.25])).any()
    assert to_heat(np.array([np.nan, np.inf, 0.5])).tolist() == [0, 0, 255]
