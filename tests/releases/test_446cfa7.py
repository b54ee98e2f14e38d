"""What commit 446cfa7 promised. That commit wrote the files in 446cfa7/; never write them again.

Its run and that run's export read drawn boxes through a ResNet stage with random weights.
"""

import csv
import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import diffjax
from tests.releases.commands import REMOVED_FLAGS, losses_after_resuming, offered_flags

PINNED = Path(__file__).parent / "446cfa7"
FLAGS, EXPECTED = (json.loads((PINNED / f"{x}.json").read_text()) for x in ("flags", "expected"))
ROWS = list(csv.reader((PINNED / "pairs.csv").read_text().splitlines()))[1:]
PAIRS = list(dict.fromkeys((PINNED / before, PINNED / after) for before, after, *_ in ROWS))
DOCUMENTED = {
    "diffjax": "changes export ModelConfig DataConfig ExtraTest Backbone option load_dataset "
    "Dataset Pair Region",
    "diffjax.backbones.catalog": "ResNet18",
    "diffjax.features.batches": "pad_tokens",
    "diffjax.features.extractor": "Extractor",
    "diffjax.features.spec": "FeatureSpec",
    "diffjax.layers.noise": "Noise dropout",
    "diffjax.layers.positions": "GridPositions",
    "diffjax.layers.template": "Template",
    "diffjax.models.dirl.config": "DirlConfig",
    "diffjax.runs": "RunFolder",
    "diffjax.training.objectives": "model_losses",
    "diffjax.vocabulary": "Vocabulary PAD START END words_of",
}


@pytest.mark.parametrize("module", DOCUMENTED)
def test_documented_names_import(module):
    found = importlib.import_module(module)
    assert [name for name in DOCUMENTED[module].split() if not hasattr(found, name)] == []


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_offered(command, monkeypatch, capsys):
    assert set(FLAGS[command].split()) - REMOVED_FLAGS <= offered_flags(
        command, monkeypatch, capsys
    )


@pytest.mark.parametrize("name", ["dense", "export"])
def test_its_run_and_its_export_give_the_same_answers(name):
    answers = [caption.to_dict() for caption in diffjax.load(PINNED / name).caption_many(PAIRS)]
    # That release seeded its samples by the features' bits, which differ between processors.
    same = [a["caption"] == b["caption"] for a, b in zip(answers, EXPECTED["answers"], strict=True)]
    assert np.mean(same) > 2 / 3  # of a barely trained model; its beam search is pinned exactly
    for answer, then in zip(answers, EXPECTED["answers"], strict=True):
        assert answer["unfamiliar"] == then["unfamiliar"]
        assert answer["change_probability"] == pytest.approx(then["change_probability"], abs=0.01)


def test_its_run_gives_the_same_boxes():
    captions = diffjax.load(PINNED / "dense").caption_many(PAIRS)
    for caption, then in zip(captions, EXPECTED["answers"], strict=True):
        assert [list(x.box) for x in caption.regions] == [x["box"] for x in then["regions"]]


def test_its_run_decodes_otherwise_and_scores_the_same(tmp_path):
    run = shutil.copytree(PINNED / "dense", tmp_path / "dense")
    assert [c.text for c in diffjax.load(run, decode="beam").caption_many(PAIRS)] == EXPECTED[
        "beam"
    ]
    assert "Only the mistakes" in diffjax.report([run])[0].read_text("utf-8")
    stored = json.loads((run / "results.json").read_text())["test"]
    again = diffjax.evaluate(run, data=PINNED / "pairs.csv", meteor=False)["test"]
    assert again["detection"] == stored["detection"] and not (run / "other-data").exists()


def test_a_job_keeps_its_columns_and_an_export_needs_no_trainer(tmp_path):
    output = tmp_path / "captions.csv"
    flags = (
        f"--workdir={PINNED / 'export'}",
        f"--data={PINNED / 'pairs.csv'}",
        f"--output={output}",
    )
    command = [sys.executable, "-X", "importtime", "-m", "diffjax", "caption", *flags]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "diffjax.inference" in imported
    assert " orbax" not in imported and "diffjax.training" not in imported
    header = output.read_text("utf-8-sig").partition("\n")[0]
    assert {*EXPECTED["job_header"].split(",")} <= {*header.split(",")}


def test_its_run_resumes_with_the_same_losses(tmp_path, monkeypatch):
    losses = losses_after_resuming(PINNED / "dense", PINNED / "pairs.csv", tmp_path, monkeypatch)
    np.testing.assert_allclose(losses, EXPECTED["losses_after_resuming"], rtol=1e-3)
