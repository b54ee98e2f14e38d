import numpy as np
import pytest
from PIL import Image

from diffjax.records import AttentionMaps, Caption
from diffjax.reports.heat import to_heat
from diffjax.reports.overlay import attention_figure

GRAY = Image.new("RGB", (300, 200), (128, 128, 128))


@pytest.mark.parametrize(("side", "column"), [(0, 1), (1, 4)])
def test_figure_is_brightest_where_the_model_looked(side, column):
    words = np.zeros((2, 2, 4, 6))
    words[:, side, 2, column] = 1
    figure = attention_figure(
        GRAY, GRAY, Caption("it moved", ("it", "moved"), AttentionMaps(words))
    )
    pixels = np.asarray(figure, int)[-380:]
    rows, columns = np.nonzero(pixels[..., 1] - pixels[..., 2] > 10)
    assert columns.mean() == pytest.approx(32 + side * 576 + (column + 0.5) * 560 / 6, abs=3)
    assert rows.mean() == pytest.approx(380 - 32 - 1.5 * 373 / 4, abs=3)


@pytest.mark.parametrize("text", ["a long caption " * 30, "x" * 400])
def test_long_caption_wraps_inside_the_margin(text):
    figure = attention_figure(GRAY, GRAY, Caption(text))
    assert figure.height > attention_figure(GRAY, GRAY, Caption("short")).height + 100
    assert np.asarray(figure)[:, -28:].min() == 255


def test_all_remarks_fit_inside_the_margin():
    doubts = {"untrained": True, "reversed": True, "unfamiliar": True}
    caption = Caption("short", changed=True, confidence=0.5, change_probability=0.9, **doubts)
    figure = attention_figure(GRAY, GRAY, caption)
    assert figure.height > attention_figure(GRAY, GRAY, Caption("short")).height
    assert np.asarray(figure)[:, -28:].min() == 255


def test_images_of_any_size_and_mode_give_a_figure_of_bounded_size():
    caption = Caption("", (), AttentionMaps(np.zeros((0, 2, 3, 3))))
    figure = attention_figure(Image.new("L", (2, 4000)), Image.new("RGBA", (4000, 1)), caption)
    assert figure.mode == "RGB" and max(figure.size) < 1400


def test_characters_that_no_font_has_are_reported(caplog):
    attention_figure(GRAY, GRAY, Caption("plain"))
    assert not caplog.text
    attention_figure(GRAY, GRAY, Caption("unassigned \U000e0fff \U00050000"))
    assert "No installed font" in caplog.text


def test_uniform_or_broken_attention_shows_no_peak():
    assert not to_heat(np.array([0.25, 0.25 + 1e-6, 0.25])).any()
    assert to_heat(np.array([np.nan, np.inf, 0.5])).tolist() == [0, 0, 255]
