import json

import pytest

from diffjax.atomic import write_json
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.records import Caption
from diffjax.reports.comparison import comparison_files
from diffjax.reports.results_page import refill
from diffjax.reports.run_page import run_page
from diffjax.reports.scored_run import read_run
from tests.reports.synthetic_runs import PAIRS, write_run

PHRASE = "<b>dent</b>"


def run_with_facts(folder, right, **settings):
    facts = {"<i>kind": {pair.id: (PHRASE,) for pair in PAIRS}}
    said = [PHRASE if i < right else "<u>a crack</u> is at the top" for i in range(len(PAIRS))]
    findings = [Caption(text, confidence=float(text == PHRASE)) for text in said]
    evaluation = evaluate_captions(PAIRS, said, facts=facts, findings=findings, use_java=False)
    write_run(folder, **settings)
    results = json.loads((folder / "results.json").read_text())
    write_json(folder / "results.json", results | {"test": evaluation.summary})
    write_json(folder / "statistics" / "test.json", evaluation.statistics)
    return read_run(folder)


@pytest.fixture
def runs(tmp_path):
    return [
        run_with_facts(tmp_path / "own-seed0", 4, seed=0),
        run_with_facts(tmp_path / "own-seed1", 20, seed=1, facts="<i>kind"),
    ]


def test_the_report_shows_facts_and_keeps_the_users_text_as_text(runs):
    page = run_page(runs[0])
    for text in (
        "Wrong cases",
        "should state “&lt;b&gt;dent",
        "Commonest phrase",
        "confidence AUC",
    ):
        assert text in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))


def test_comparisons_and_results_tables_show_facts(runs, tmp_path):
    tables = comparison_files(runs)[".md"]
    assert tables.index("Facts on test, over seeds") < tables.index("Text scores on test")
    assert "Facts on test, minus those of own-seed0" in tables
    assert "confidence AUC" in tables and "commonest phrase" in tables
    page = "<!-- table: facts confidence_auc -->\n|\n|\n| ours | own |\n<!-- end -->"
    mean = sum(run.summaries["test"]["facts"] for run in runs) / 2
    assert f"| ours | own | {mean:.3f} ± " in refill(page, tmp_path)
