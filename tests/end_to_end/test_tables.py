"""Training, scoring and reporting from tables in other forms, and on tables that are new."""

import json

import datasets
import numpy as np
import pandas as pd
import pytest

import diffjax
from diffjax.errors import DataError, RunError
from diffjax.runs import RunFolder
from diffjax.runs.artifacts import best_params
from tests import boxes
from tests.workflows.test_report import rows

QUICK = {"model": "nearest", "image_height": 32, "image_width": 48, "stage": 2, "meteor": False}


def read(path):
    return json.loads(path.read_text())


def drawn(numbers):
    table = [(number, *boxes.draw(number)) for number in numbers]
    return pd.DataFrame(table, columns=["id", "before", "after", "caption"])


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """A run that was given images in memory, and has moved since."""
    folder = tmp_path_factory.mktemp("kept")
    diffjax.train(folder / "first", data=drawn(range(60)), **QUICK)
    return (folder / "first").rename(folder / "run")


def test_parquet_from_hugging_face_trains_as_its_csv_does(pairs_csv, tmp_path):
    def inside(path):
        return {"bytes": path.read_bytes(), "path": path.name}

    table = [
        {"id": p.id, "before": inside(p.before), "after": inside(p.after), "split": split}
        | {"captions": list(p.captions)}
        for split, pairs in diffjax.load_dataset("pairs", pairs_csv).splits.items()
        for p in pairs
    ]
    table = datasets.Dataset.from_list(table).cast_column("before", datasets.Image())
    table.cast_column("after", datasets.Image()).to_parquet(tmp_path / "pairs.parquet")
    runs = tmp_path / "parquet", tmp_path / "csv"
    for run, data in zip(runs, (tmp_path / "pairs.parquet", pairs_csv), strict=True):
        diffjax.train(run, data=data, **QUICK)
    for name in ("predictions/val.json", "predictions/test.json", "vocabulary.json"):
        assert read(runs[0] / name) == read(runs[1] / name)
    # It remembers the features and captions of all training pairs, in their order.
    memories = (best_params(RunFolder(run), diffjax.load(run).settings) for run in runs)
    np.testing.assert_equal(*memories)


def test_a_run_from_memory_resumes_and_scores_without_its_data(kept):
    stored = read(kept / "results.json")["test"]
    assert diffjax.train(kept)["test"] == stored
    results = diffjax.evaluate(kept, meteor=False)
    assert results.to_dict() == {"test": stored} and repr(results).startswith("Results(test=")
    with pytest.raises(RunError, match="trained with other data"):
        diffjax.train(kept, data=drawn(range(1, 61)))
    assert len(list((kept / "given-data").iterdir())) == 1


def test_all_of_another_table_is_scored_against_the_runs_baseline(kept, tmp_path):
    stored = read(kept / "results.json")["test"]
    table = boxes.write_boxes(tmp_path, lambda caption: f"look: {caption}")
    pd.read_csv(table).drop(columns="split").to_csv(table, index=False)
    test = diffjax.evaluate(kept, data=table, meteor=False)["test"]
    assert test["pairs"] == 84 and test["constant"]["caption"] == stored["constant"]["caption"]
    assert read(kept / "results.json")["test"] == stored

    grown = drawn(range(70)).drop(columns="id")
    grown.loc[65:, "caption"] = None
    test = diffjax.evaluate(kept, data=grown, meteor=False)["test"]
    trained = read(kept / "config.json")["data"]["pairs"]["train"]
    assert f"trained on {trained} of these 65 pairs" in test["warnings"][-1]
    with pytest.raises(DataError, match="no pairs for the test split, only for val"):
        diffjax.evaluate(kept, data={"val": grown})


def test_a_report_compares_a_run_with_anyones_predictions(yard_run, cli, tmp_path):
    own = read(yard_run / "predictions/test.json")
    (tmp_path / "same.json").write_text(json.dumps(own + read(yard_run / "predictions/val.json")))
    pd.DataFrame(own).assign(caption="<b>ein Haus</b>").to_csv(tmp_path / "theirs.csv")
    files = (tmp_path / "same.json", tmp_path / "theirs.csv")
    assert cli("report", yard_run, *files, f"--output={tmp_path}")[0] == 0
    markdown = (tmp_path / "comparison.md").read_text("utf-8")
    differences = rows(markdown, "Text scores on test, minus those of run")
    assert differences["same.json"]["CIDEr"].startswith("+0.000 (+0.000 to +0.000")
    assert differences["theirs.csv"]["CIDEr"].endswith("more than noise)")
    page = (tmp_path / "comparison.html").read_text("utf-8")
    assert page.count("&lt;b&gt;ein Haus") == page.count("<article>") == len(own)
    files[0].write_text(json.dumps(own[1:]))
    with pytest.raises(DataError, match="missing, with references but no prediction: 1 id"):
        diffjax.report([yard_run, files[0]], tmp_path)


def test_a_detector_knows_its_own_table_from_another(tmp_path):
    table = drawn(range(20)).drop(columns="caption").assign(changed=[0, 1] * 10)
    stored = diffjax.train(tmp_path, data=table, **QUICK | {"model": "detector"})["test"]
    assert diffjax.evaluate(tmp_path, data=table)["test"] == stored
    assert diffjax.evaluate(tmp_path, data=table[10:])["test"]["pairs"] == 10
