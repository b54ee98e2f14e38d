import json
import shutil

import pytest

from diffjax.atomic import write_json
from diffjax.errors import RunError, SettingsError
from diffjax.workflows.reporting import report
from tests.reports.synthetic_runs import write_run


@pytest.fixture
def runs(tmp_path):
    return [
        write_run(tmp_path / "weak", right=6),
        write_run(tmp_path / "alike", right=7),
        write_run(tmp_path / "strong", right=24, augment=4),
    ]


def rows(markdown, heading):
    """The rows of one table, by their first cell."""
    block = markdown.split(f"## {heading}\n\n")[1].split("\n\n")[0]
    header, _, *lines = (line[2:-2].split(" | ") for line in block.splitlines())
    return {line[0]: dict(zip(header, line, strict=True)) for line in lines}


def test_one_run_gives_its_own_report_however_it_is_named(runs, tmp_path):
    run = runs[0]
    assert report([str(run)]) == report([run / ".." / "weak", run]) == [run / "report.html"]
    assert report([run], tmp_path / "new" / "a.html") == [tmp_path / "new" / "a.html"]
    assert report([run], tmp_path / "v0.1") == [tmp_path / "v0.1" / "report.html"]


def test_comparison_says_which_differences_are_more_than_noise(runs):
    files = report(runs)
    assert files == [runs[0] / f"comparison.{suffix}" for suffix in ("html", "md", "tex")]
    html, markdown, latex = (path.read_text("utf-8") for path in files)
    scores = rows(markdown, "Accuracies on test")
    assert [row["augmentation"] for row in scores.values()] == ["off", "off", "on", ""]
    assert scores["constant caption"]["change type"] == "0.167"
    differences = rows(markdown, "Accuracies on test, minus those of weak")
    assert differences["strong"]["change type"].startswith("**+0.625** (")
    assert differences["strong"]["change type"].endswith("more than noise)")
    assert differences["alike"]["change type"].endswith("within noise)")
    assert "strong & focus & on & " in latex and r"\textbf{+0.625}" in latex
    assert all("generated" in text for text in (html, markdown, latex))
    assert report(runs) == files


def test_comparison_never_replaces_a_report_or_somebody_s_file(runs, tmp_path):
    (own,) = report(runs[:1])
    content = own.read_bytes()
    report(runs, runs[0])
    for workdirs in (runs, runs[1:], runs[1:2]):
        with pytest.raises(RunError, match="own report"):
            report(workdirs, own)
    assert own.read_bytes() == content
    (tmp_path / "paper.tex").write_text("my thesis")
    with pytest.raises(RunError, match=r"paper\.tex exists"):
        report(runs, tmp_path / "paper.html")
    assert [path.read_text() for path in tmp_path.glob("paper.*")] == ["my thesis"]


def test_runs_that_cannot_be_paired_are_listed_with_the_reason(runs):
    path = runs[1] / "statistics" / "test.json"
    statistics = json.loads(path.read_text())
    statistics["ids"][0] = "stranger"
    write_json(path, statistics)
    shutil.rmtree(runs[2] / "statistics")
    markdown = report(runs)[1].read_text("utf-8")
    assert "different pairs" in markdown and "strong cannot be compared with weak" in markdown
    assert {
        row["change type"]
        for row in rows(markdown, "Accuracies on test, minus those of weak").values()
    } == {"–"}


def test_runs_of_one_name_and_different_data_are_told_apart(tmp_path):
    folders = [write_run(tmp_path / name / "run", provenance=name) for name in ("mild", "wild")]
    markdown = report(folders)[1].read_text("utf-8")
    assert list(rows(markdown, "Accuracies on test"))[:2] == ["mild/run", "wild/run"]
    assert "not all scored on the same data" in markdown


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", None, "not a run"),
        ("config.json", '{"architectures": []}', "not the configuration of a run"),
        ("results.json", None, "no results yet"),
        ("results.json", '{"run": {}}', "no results yet"),
        ("results.json", '{"test": ', r"results\.json, line 1"),
        ("results.json", "[]", "should hold a JSON object"),
        ("results.json", '{"test": {"pairs": 1, "cider": "high"}}', "does not hold scores"),
    ],
)
def test_unusable_run_gives_one_clear_error(tmp_path, name, content, message):
    path = write_run(tmp_path) / name
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(RunError, match=message):
        report([tmp_path])
    assert not (tmp_path / "report.html").exists()


def test_wrong_paths_give_clear_errors(runs, tmp_path):
    with pytest.raises(RunError, match="is not a folder"):
        report([tmp_path / "absent"])
    with pytest.raises(RunError, match=r"such as .*alike"):
        report([tmp_path])
    with pytest.raises(RunError, match="Cannot write"):
        report(runs, runs[0] / "config.json" / "a.html")
    with pytest.raises(SettingsError, match="file or a folder"):
        report(runs, tmp_path / "table.tex")
    with pytest.raises(SettingsError, match="at least one"):
        report([])


def test_seeds_of_one_setting_become_a_mean_and_a_deviation(tmp_path):
    folders = [write_run(tmp_path / f"a-seed{s}", right=r, seed=s) for s, r in ((0, 6), (1, 24))]
    folders.append(write_run(tmp_path / "b-seed0", right=24, seed=0, heads=8))
    for scale, spread, alone in ((1, "0.688 ± 0.442", "1.000"), (100, "68.8 ± 44.2", "100.0")):
        markdown = report(folders, scale=scale)[1].read_text("utf-8")
        table = rows(markdown, "Accuracies on test, over seeds")
        found = {name: (row["seeds"], row["change type"]) for name, row in table.items()}
        assert found == {"a": ("2", spread), "b-seed0": ("1", alone)}
    assert "x100 scale" in markdown and "+62.5" in markdown
