"""What commit 8ee308c promised. That commit wrote the files in 8ee308c/; never write them again.

Its two runs read drawn boxes through a ResNet stage with random weights.
"""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import diffjax
from tests.releases.commands import losses_after_resuming, offered_flags

PINNED = Path(__file__).parent / "8ee308c"
FLAGS, EXPECTED = (json.loads((PINNED / f"{x}.json").read_text()) for x in ("flags", "expected"))
PAIRS = [(PINNED / f"data/{i}a.png", PINNED / f"data/{i}b.png") for i in range(30)]
DOCUMENTED = {
    "diffjax": "load Captioner train evaluate score report DifferenceAttention ResNet Settings "
    "Caption DiffjaxError",
    "diffjax.errors": "DataError",
    "diffjax.records": "Dataset Pair",
    "diffjax.layers.basic": "Linear cells_of",
    "diffjax.layers.speaker": "Speaker SpeakerConfig",
    "diffjax.layers.transformer": "BlockConfig",
    "diffjax.models.interface": "INFERENCE Encoding Loss Scores Context Shapes",
    "diffjax.models.spoken": "SpeakerModel",
    "diffjax.workflows.reporting": "report",
}


@pytest.mark.parametrize("module", DOCUMENTED)
def test_documented_names_import(module):
    found = importlib.import_module(module)
    assert [name for name in DOCUMENTED[module].split() if not hasattr(found, name)] == []


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_offered(command, monkeypatch, capsys):
    assert set(FLAGS[command]) <= offered_flags(command, monkeypatch, capsys)


@pytest.mark.parametrize("name", ["focus", "nearest"])
def test_its_runs_caption_and_score_the_same(name, tmp_path):
    run = shutil.copytree(PINNED / name, tmp_path / name)
    assert [caption.text for caption in diffjax.load(run).caption_many(PAIRS)] == EXPECTED[name]
    assert "Only the mistakes" in diffjax.report([run])[0].read_text("utf-8")
    stored = json.loads((run / "results.json").read_text())["test"]
    again = diffjax.evaluate(run, data=PINNED / "data" / "pairs.csv", meteor=False)["test"]
    assert again["cider"] == pytest.approx(stored["cider"]) and not (run / "other-data").exists()


def test_its_runs_give_none_for_what_they_lack():
    caption = diffjax.load(PINNED / "focus").caption(*PAIRS[0])
    assert (caption.change_probability, caption.unfamiliar, caption.regions) == (None, None, None)
    assert 0 < caption.confidence <= 1


def test_its_run_resumes_with_the_same_losses(tmp_path, monkeypatch):
    losses = losses_after_resuming(
        PINNED / "focus", PINNED / "data/pairs.csv", tmp_path, monkeypatch
    )
    np.testing.assert_allclose(losses, EXPECTED["losses_after_resuming"], rtol=1e-3)
