"""Facts on a run of an earlier release, which was trained without them."""

import json
import shutil
from pathlib import Path
from unittest.mock import ANY

import pytest

import diffjax
from diffjax.errors import SettingsError

PINNED = Path(__file__).parents[1] / "releases" / "446cfa7"


def read(path):
    return json.loads(path.read_text())


@pytest.fixture
def old_run(tmp_path):
    return shutil.copytree(PINNED / "dense", tmp_path / "run")


@pytest.fixture
def table(tmp_path):
    """The run's own table with two more columns. Its splits depend on the images' paths."""
    shutil.copytree(PINNED.parent / "8ee308c" / "data", tmp_path / "8ee308c" / "data")
    header, *rows = (PINNED / "pairs.csv").read_text().splitlines()
    table = tmp_path / "tables" / "pairs.csv"
    table.parent.mkdir()
    table.write_text("\n".join([f"{header},words,unsaid", *(f"{r},box,zebra" for r in rows)]))
    return table


def test_facts_are_added_to_a_run_remembered_and_left_out_of_its_export(old_run, table, tmp_path):
    config = read(old_run / "config.json")
    plain = diffjax.evaluate(old_run, data=table, meteor=False)["test"]
    test = diffjax.evaluate(old_run, data=table, facts=["unsaid"], meteor=False)["test"]
    assert test["cider"] == plain["cider"]
    assert test["facts"] == test["constant"]["fact_unsaid"] == 0
    assert test["verdict"].startswith("The caption has every fact right (unsaid) for 0.0%")
    examples = read(old_run / "gallery.json")["examples"]
    changed = [e for e in examples if "box" in e["references"][0]]
    assert changed and {e["fault"] for e in changed} == {"the wrong unsaid"}
    assert all("should state “zebra”" in e["wrong_facts"][0] for e in changed)

    diffjax.train(old_run, data=table, facts=["words", "unsaid"], max_steps=150, meteor=False)
    assert read(old_run / "config.json")["data"] == config["data"] | {"reading_rules": ANY}
    assert "zebra" not in (old_run / "vocabulary.json").read_text()
    assert diffjax.evaluate(old_run, meteor=False)["test"]["fact_words"] > 0

    diffjax.export(old_run, tmp_path / "export")
    assert "facts" not in read(tmp_path / "export" / "config.json")["settings"]
    card = (tmp_path / "export" / "README.md").read_text()
    assert "fact: words" in card and "zebra" not in card

    results = read(old_run / "results.json")
    results["test"]["meteor"] = 0.25
    (old_run / "results.json").write_text(json.dumps(results))
    test = diffjax.evaluate(old_run, facts="", meteor=False)["test"]
    assert test["meteor"] == 0.25 and not any(key.startswith("fact") for key in test)


def test_a_data_set_without_columns_refuses_facts(old_run):
    config = read(old_run / "config.json")
    config["settings"]["dataset"] = "shapes"
    (old_run / "config.json").write_text(json.dumps(config))
    with pytest.raises(SettingsError, match="--dataset=shapes has none"):
        diffjax.evaluate(old_run, facts="kind")
