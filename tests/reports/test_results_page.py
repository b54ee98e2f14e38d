import json

import pytest

from diffjax.errors import RunError
from diffjax.reports.results_page import refill

PAGE = """Before.
<!-- table: cider relabelled_target -->
| | Run |
|---|---|
| two seeds | a, b |
<!-- end -->
After.
"""


def test_rows_are_means_of_their_runs_and_the_prose_stays(tmp_path):
    for name, cider in (("a", 1.0), ("b", 2.0)):
        (tmp_path / name).mkdir()
        results = {
            "test": {"cider": cider, "constant": {"cider": 0.25}},
            "test_relabelled": {"target": 0.5},
            "run": {"train_seconds": 90, "steps": 3000},
        }
        (tmp_path / name / "results.json").write_text(json.dumps(results))
        (tmp_path / name / "config.json").write_text('{"settings": {"augment": 2}}')
    page = refill(PAGE, tmp_path)
    assert "| two seeds | a, b | yes | 3,000 | 1.5 | 1.500 | 0.500 |" in page
    assert "| best constant caption |  |  |  |  | 0.250 |  |" in page
    assert page.startswith("Before.") and page.endswith("After.\n")
    assert refill(page, tmp_path) == page
    elsewhere = page.replace("a, b", "not-trained-here")
    assert refill(elsewhere + PAGE, tmp_path) == elsewhere + page
    with pytest.raises(RunError, match="not-trained-here"):
        refill(elsewhere, tmp_path)


def test_a_missing_run_is_named(tmp_path):
    with pytest.raises(RunError, match=r"a/results\.json"):
        refill(PAGE, tmp_path)
