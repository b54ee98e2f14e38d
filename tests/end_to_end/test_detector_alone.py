"""A table that says which pairs changed, and has no captions."""

import csv
import json

import pytest

import diffjax
from diffjax.errors import DataError, RunError
from tests import yards

FLAGS = {name: yards.SMALL[name] for name in ("backbone", "stage", "image_height", "image_width")}


def write_labels(yard_run, path, changed=lambda row: row["changed"]):
    folder = yard_run.parent
    with (folder / "pairs.csv").open() as captioned, path.open("w", newline="") as labels:
        writer = csv.writer(labels)
        writer.writerow(["id", "split", "changed", "before", "after", "mask"])
        for row in csv.DictReader(captioned):
            files = (folder / row[name] for name in ("before", "after", "mask"))
            writer.writerow([row["id"], row["split"], changed(row), *files])
    return path


def test_it_gives_a_run_like_any_other_that_describes_nothing(cli, yard_run, tmp_path):
    table = write_labels(
        yard_run, tmp_path / "labels.csv", lambda r: r["changed"] * (r["id"] != "119")
    )
    run = tmp_path / "run"
    results = diffjax.train(run, data=table, **FLAGS)
    test = results["test"]
    assert test["pairs"] == 23 and "1 of 120 pairs do not say" in str(results["run"]["warnings"])
    assert test["detection"] > 0.9 > test["constant"]["detection"] and test["region_iou"] > 0.3
    assert not test.keys() & {"cider", "bleu4", "meteor", "commonest_phrase"}
    assert "Only a change detector" in (run / "report.html").read_text("utf-8")
    assert diffjax.evaluate(run)["test"] == test and not (run / "other-data").exists()

    exported = diffjax.export(run, tmp_path / "exported")
    assert "# A change detector" in (exported / "README.md").read_text()
    built, calm = diffjax.load(exported).caption_many(yards.draw(n)[:2] for n in (300, 301))
    assert (built.text, calm.text) == ("something has changed", "no change")
    assert built.change_probability > 0.5 > calm.change_probability
    assert built.regions and not calm.regions
    assert built.confidence == pytest.approx(2 * built.change_probability - 1, abs=1e-3)
    output = tmp_path / "out.jsonl"
    assert cli("caption", f"--workdir={run}", f"--data={table}", f"--output={output}")[0] == 0
    rows = list(map(json.loads, output.read_text().splitlines()))
    assert [row["caption"] for row in rows[:2]] == [built.text, calm.text]

    (run / "finder.safetensors").unlink()
    with pytest.raises(RunError, match=r"finder\.safetensors is missing"):
        diffjax.load(run)


def test_labels_that_cannot_serve_are_refused_with_the_cause(yard_run, tmp_path):
    run, table = tmp_path / "run", write_labels(yard_run, tmp_path / "labels.csv")
    with pytest.raises(DataError, match="--model=closeup needs captions"):
        diffjax.train(run, data=table, model="closeup", **yards.SMALL)
    with pytest.raises(DataError, match="--model=closeup needs captions"):
        diffjax.evaluate(yard_run, data=table)
    for changed, message in (
        (lambda row: 1, "has no unchanged pair"),
        (lambda row: row["changed"] * (row["split"] != "val"), "No pair of the val split says"),
    ):
        with pytest.raises(DataError, match=message):
            diffjax.train(run, data=write_labels(yard_run, table, changed), **FLAGS)
    assert not run.exists()
