"""The pages as headless Chromium shows them."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from diffjax.atomic import write_json
from diffjax.records import AttentionMaps, Caption, Region
from diffjax.workflows.reporting import report
from tests.reports.synthetic_runs import CONSTANT, MARKUP, evaluation, example, pair_of, write_run

# The cell under the clearest pixel of each canvas; null where it is blank or evenly dimmed.
BRIGHTEST_CELLS = """(canvases, [rows, columns]) => canvases.map((canvas) => {
  if (!canvas.width) return null;
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  const opacity = data.filter((_, index) => index % 4 == 3);
  const at = opacity.indexOf(opacity.reduce((a, b) => Math.min(a, b)));
  if (opacity.every((value) => value == opacity[0])) return null;
  return [Math.floor((at / width / height) * rows), Math.floor(((at % width) / width) * columns)];
})"""


@pytest.fixture(scope="module")
def browser():
    def unavailable(reason):
        (pytest.fail if os.environ.get("DIFFJAX_REQUIRE_BROWSER") == "1" else pytest.skip)(reason)

    name = os.environ.get("DIFFJAX_TEST_BROWSER", "chromium")  # or firefox
    path = next(filter(None, map(shutil.which, (name, f"{name}-browser"))), None)
    if path is None:
        unavailable(f"no {name} on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("playwright is not installed")
    with sync_playwright() as playwright:
        channel = "moz-firefox" if name == "firefox" else None
        browser = playwright[name].launch(executable_path=path, channel=channel)
        yield browser
        browser.close()


def as_requests(browser, files):
    """Firefox reports no request for a file."""
    return [] if browser.browser_type.name == "firefox" else files


@pytest.fixture
def show(browser):
    """Opens the report of some runs. The page must ask for nothing else, and log no error."""
    page = browser.new_page(offline=True)
    opened, requests, errors = [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def show(*runs):
        opened.append(report(runs)[0].as_uri())
        page.goto(opened[-1])
        return page

    yield show
    page.close()
    assert [url for url in requests if not url.startswith("data:")] == as_requests(browser, opened)
    assert errors == []


def brightest(page, grid=(8, 12)):
    return page.locator("canvas.heat").evaluate_all(BRIGHTEST_CELLS, list(grid))


def test_page_shows_scores_curves_and_confusion(show, tmp_path):
    page = show(write_run(tmp_path, examples=[example()]))
    summary = evaluation(18).summary
    low, high = summary["intervals"]["type"]
    row = page.locator("#scores tr", has_text="change type").locator("td").all_text_contents()
    assert row[1:3] == [f"{19 / 24:.3f} {low:.3f} to {high:.3f}", f"{4 / 24:.3f}"]
    colour = page.locator("#confusion tbody tr").first.locator("td").all_text_contents()
    assert colour[:7] == ["color", "3", "0", "0", "0", "0", "1"]
    assert page.locator("#kinds-of-change tr", has_text="unchanged").first.is_visible()
    assert page.locator("svg polyline").first.bounding_box()["width"] > 100
    assert page.locator(".caveat", has_text="generated").first.is_visible()
    assert page.locator("article img").first.evaluate("image => image.naturalWidth") == 192


def test_the_report_opens_with_counts_mistakes_and_advice(show, tmp_path):
    examples = [example(CONSTANT, fault="a missed change"), example()]
    page = show(write_run(tmp_path, examples=examples, dataset="pairs"))
    opening = page.locator("section").first
    assert (
        opening.locator(".lead").inner_text()
        == "Of 24 test captions, 19 are right and 5 are wrong."
    )
    assert opening.locator("h3").all_inner_texts() == ["A missed change: 5 of 24"]
    assert opening.locator("img").count() == 2 and "CIDEr" not in opening.inner_text()
    assert "Label about 100 more pairs" in page.inner_text("#advice")
    assert "(1 of all 5)" in page.inner_text("#gallery")


def test_markup_stays_text_wherever_users_can_put_it(show, tmp_path):
    name = '<b id="mine">&amp;'
    examples = [replace(example(MARKUP), wrong_facts=(MARKUP,))]
    run = write_run(tmp_path / name, examples=examples, provenance=MARKUP, model=MARKUP)
    results = json.loads((run / "results.json").read_text("utf-8"))
    results["test"]["constant"]["caption"] = MARKUP
    write_json(run / "results.json", results)
    page = show(run)
    for selector in (".prediction", ".references li", ".id", ".caveat", ".wrong-fact"):
        assert page.locator(selector).first.text_content() == MARKUP
    assert page.locator(".word").all_text_contents() == MARKUP.split()
    assert page.locator("#mine").count() == 0
    page = show(run, write_run(tmp_path / "other"))
    assert page.locator("td").all_text_contents()[:2] == [name, MARKUP]
    assert page.locator("#mine, img").count() == 0


def test_filter_keeps_only_mistakes(show, tmp_path):
    page = show(
        write_run(tmp_path, examples=[example("right"), example("wrong", fault="a missed change")])
    )
    assert page.locator(".prediction:visible").all_text_contents() == ["right", "wrong"]
    page.get_by_label("Only the mistakes").check()
    assert page.locator(".prediction:visible").all_text_contents() == ["wrong"]


def test_choosing_a_word_or_a_head_shows_its_attention(show, tmp_path):
    page = show(write_run(tmp_path, examples=[example("the cube moved")]))
    assert None not in brightest(page)
    page.get_by_role("button", name="cube").click()
    assert brightest(page) == [None, [1, 1]]
    page.get_by_role("button", name="moved").click()
    assert brightest(page) == [[1, 2], None]
    assert page.locator("[aria-pressed=true]").all_text_contents() == ["moved"]
    heads = page.locator(".head")
    assert heads.all_text_contents() == ["head 1 (uniform)", "head 2", "head 3", "head 4"]
    heads.last.click()
    assert brightest(page) == [[3, 2], [3, 2]]


@pytest.mark.parametrize("grid", [(23, 30), (9, 4)])
def test_choosing_a_cell_shows_its_match_in_the_other_image(show, tmp_path, grid):
    page = show(write_run(tmp_path, examples=[example(grid=grid)]))
    before, after = page.locator(".matchable").all()
    box, row = before.bounding_box(), grid[0] - 2
    position = {"x": 2.5 * box["width"] / grid[1], "y": (row + 0.5) * box["height"] / grid[0]}
    before.click(position=position)
    assert brightest(page, grid) == [None, [row, 3]]
    assert f"row {row + 1}, column 4, with 100.0%" in page.locator(".status").text_content()
    after.click(position=position)
    assert brightest(page, grid) == [[row, 1], None]
    page.keyboard.press("ArrowUp")
    assert brightest(page, grid) == [[row - 1, 1], None]


def test_examples_without_attention_or_words_are_shown(show, tmp_path):
    wordless = Caption("", (), AttentionMaps(np.zeros((0, 2, 1, 1))))
    examples = [replace(example(), caption=caption) for caption in (Caption("plain"), wordless)]
    page = show(write_run(tmp_path, examples=examples))
    assert page.locator(".prediction").all_text_contents() == ["plain", "(empty caption)"]
    assert page.locator("article").first.locator("canvas, button").count() == 0


def test_regions_lie_on_the_after_image_and_can_be_hidden(show, tmp_path):
    plain = example()
    found = {"confidence": 0.25, "change_probability": 0.9, "unfamiliar": True, "changed": True}
    found |= {"alternatives": (MARKUP,), "regions": (Region((1000, 300, 500, 600), 0.8),)}
    large = pair_of(*[Image.new("RGB", (2000, 1200))] * 2)
    marked = replace(plain, caption=replace(plain.caption, **found), pair=large)
    page = show(write_run(tmp_path, examples=[marked, plain]))
    image, box = (page.locator(s).first.bounding_box() for s in ("img[alt=After]", ".after .mark"))
    shares = [(box["x"] - image["x"]) / image["width"], (box["y"] - image["y"]) / image["height"]]
    shares += [box[side] / image[side] for side in ("width", "height")]
    assert shares == pytest.approx([0.5, 0.25, 0.25, 0.5], abs=0.01)
    assert page.locator(".confidence").all_text_contents() == [
        "changed · confidence 0.25 · change probability 0.90 · unlike the training images",
        "unchanged",
    ]
    assert page.locator(".alternatives li").all_text_contents() == [MARKUP]
    page.get_by_label("Marks around what changed").uncheck()
    assert not page.locator(".mark").first.is_visible()
