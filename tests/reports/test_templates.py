"""What holds for every page: the verdict, users' text, and a machine without Jinja2."""

import json
import sys
from pathlib import Path

import pytest
from markupsafe import escape
from PIL import Image

from diffjax.atomic import write_json
from diffjax.datasets.tasks import Task
from diffjax.errors import DataError, DiffjaxError, RunError
from diffjax.images import Levels
from diffjax.images.reading import read_pair
from diffjax.records import Caption, Changes, Dataset, Pair, Region
from diffjax.reports.pairs_page import PairsPage
from diffjax.reports.results import Scores
from diffjax.workflows.reporting import report
from tests.reports.synthetic_runs import MARKUP, example, write_run

GRAY = Image.new("RGB", (600, 400), "gray")
SMALL_REGIONS = (Region((30, 20, 12, 8), 0.9, phrase=MARKUP),)


def job_page(results, name="pair"):
    page = PairsPage()
    for result in results:
        page.add(Task({"id": name}, ("before", "after")), result)
    return page.render(lambda _, result: result, lambda *_: read_pair(GRAY, GRAY, Levels()))


def test_a_jobs_page_keeps_text_as_text():
    changed = Caption(MARKUP, changed=True, regions=SMALL_REGIONS)
    page = job_page([changed, Caption(MARKUP), DataError(MARKUP)], name=MARKUP)
    # A name and a text for each pair, and the region's phrase.
    assert page.count(escape(MARKUP)) == 7 and "<b id" not in page


def test_a_notebook_keeps_text_as_text():
    pair = Pair(MARKUP, Path(MARKUP), GRAY, (MARKUP,))
    dataset = Dataset(MARKUP, {MARKUP: [pair]}, MARKUP, (MARKUP,))
    caption, scores = Caption(MARKUP, alternatives=(MARKUP,)), Scores(provenance=MARKUP)
    for shown in (pair, dataset, caption, scores):
        html = shown._repr_html_()
        assert escape(MARKUP) in html and "<b id" not in html and "<script" not in html


@pytest.mark.parametrize("changed", [True, False])
def test_the_verdict_is_shown_whatever_the_score_says(changed):
    score, verdict = (0.1, "changed") if changed else (0.9, "unchanged")
    for result in (
        Changes(score, changed=changed),
        Caption("a sentence", change_probability=score, changed=changed),
    ):
        assert verdict in result._repr_html_().split()
        assert f'<section id="{verdict}">' in job_page([result])


def test_a_jobs_page_warns_of_unfamiliar_pairs_that_seem_unchanged():
    page = job_page([Caption("no change", unfamiliar=True), Caption("no change")])
    assert "Do not trust the result of 1 pair " in page
    assert page.count("no change · unlike the training images") == 1


def test_a_long_job_lists_what_it_does_not_draw(monkeypatch):
    monkeypatch.setattr("diffjax.reports.pairs_page._MOST_SHOWN", 2)
    page = job_page([Changes(0.9, changed=True)] * 3 + [Changes(0.0)] * 2005)
    assert "<h1>3 of 2,008 pairs changed</h1>" in page and page.count("<article>") == 2
    assert page.count("<td>0.90</td>") == 1 and page.count("<td>0.00</td>") == 2000
    assert "And 5 more" in page and 'title="0.90 to 0.95: 3 pairs"' in page


def test_a_value_that_a_template_misses_is_blamed_on_the_runs_files(tmp_path):
    gallery = write_run(tmp_path, examples=[example()]) / "gallery.json"
    content = json.loads(gallery.read_text())
    del content["examples"][0]["view"]
    write_json(gallery, content)
    with pytest.raises(RunError, match=r"gallery\.json.*view"):
        report(tmp_path)


def test_without_jinja_a_run_ends_with_a_warning_and_other_pages_are_refused(
    tmp_path, monkeypatch, caplog
):
    runs = [write_run(tmp_path / name) for name in "ab"]
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert report(runs[:1]) == [] and not (runs[0] / "report.html").exists()
    assert "pip install jinja2" in caplog.text and f"report --workdir={runs[0]}" in caplog.text
    for make_page in (lambda: report(runs), PairsPage):
        with pytest.raises(DiffjaxError, match="pip install jinja2"):
            make_page()
