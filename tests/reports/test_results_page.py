import json

import pytest

from diffjax.errors import RunError
from diffjax.reports.results_page import refill
from tests.reports.synthetic_runs import write_run

PAGE = """Before.
<!-- table: seeds augmented steps minutes type relabelled_type -->
| | Run |
|---|---|
| two seeds | a, b |
| the same, by their name | c |
| quoted | | 1 | 2 |
<!-- end -->
After.
"""


def test_rows_are_means_of_their_runs_and_the_prose_stays(tmp_path):
    for name, right in (("a", 6), ("b", 24), ("c-seed0", 6), ("c-seed1", 24)):
        path = write_run(tmp_path / name, right=right, augment=2) / "results.json"
        results = json.loads(path.read_text())
        results["test_relabelled"] = {"pairs": 1, "type": 0.5}
        results["run"]["train_seconds"] = 90
        path.write_text(json.dumps(results))
    page = refill(PAGE, tmp_path)
    assert page.count("| 2 | yes | 600 | 1.5 | 0.688 ± 0.442 | 0.500 ± 0.000 |") == 2
    assert "| quoted | | 1 | 2 |\n| best constant caption |  |  |  |  |  | 0.167 |  |" in page
    assert page.startswith("Before.") and page.endswith("After.\n")
    assert refill(page, tmp_path) == page
    elsewhere = page.replace("a, b", "not-trained-here")
    assert refill(elsewhere + PAGE, tmp_path) == elsewhere + page
    with pytest.raises(RunError, match="not-trained-here"):
        refill(elsewhere, tmp_path)


def test_a_missing_run_is_named(tmp_path):
    with pytest.raises(RunError, match=r"a is not a folder"):
        refill(PAGE, tmp_path)
