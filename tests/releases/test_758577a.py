"""What commit 758577a promised. That commit wrote the files in 758577a/; never write them again.

Its runs read drawn posts through a ResNet stage with random weights. `closeup` retrieves its
captions, as does its export, and `vlm` is built around a toy language model.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import diffjax
from tests.detection.test_regions import painted
from tests.releases.commands import REMOVED_FLAGS, offered_flags

PINNED = Path(__file__).parent / "758577a"
FLAGS, EXPECTED = (json.loads((PINNED / f"{x}.json").read_text()) for x in ("flags", "expected"))
ROWS = list(csv.DictReader((PINNED / "pairs.csv").read_text().splitlines()))
HELD_OUT = [(PINNED / x["before"], PINNED / x["after"]) for x in ROWS if x["split"] != "train"]
MOVED = {"closeup": {}, "vlm": {"language_model": str(PINNED / "language-model")}}


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_offered(command, monkeypatch, capsys):
    offered = offered_flags(command, monkeypatch, capsys)
    assert set(FLAGS[command].split()) - REMOVED_FLAGS <= offered


@pytest.mark.parametrize(
    ("run", "options", "answers"),
    [
        ("closeup", {}, "closeup"),
        ("export", {}, "closeup"),
        ("closeup", {"decode": "consensus"}, "written"),
        ("vlm", MOVED["vlm"], "vlm"),
    ],
)
def test_its_runs_and_its_export_give_the_same_answers(run, options, answers):
    captions = diffjax.load(PINNED / run, **options).caption_many(HELD_OUT)
    reworded = 0
    for caption, then in zip(captions, EXPECTED[answers], strict=True):
        if caption.text == then["caption"]:
            assert caption.confidence == pytest.approx(then["confidence"], abs=0.03)
        elif then["confidence"]:  # which is 0 where the sentence contradicted the probability
            reworded += 1
        assert caption.change_probability == pytest.approx(then["change_probability"], abs=0.01)
        assert (caption.unfamiliar, caption.reversed) == (then["unfamiliar"], then["reversed"])
        boxes = [box for region in caption.regions for box in region.footprint]
        now, earlier = (
            painted(x, (256, 256)) > 0 for x in (boxes, [x["box"] for x in then["regions"]])
        )
        # Its boxes also held up to three unchanged cells each, which `parts` leave out.
        assert not (now & ~earlier).any() and now.sum() >= earlier.sum() / 2
    assert reworded <= 1  # Another processor's rounding can tip a vote among samples.


@pytest.mark.parametrize("name", MOVED)
def test_its_runs_resume_with_the_same_losses(name, tmp_path):
    run = shutil.copytree(PINNED / name, tmp_path / name)
    diffjax.train(run, data=PINNED / "pairs.csv", max_steps=165, **MOVED[name])
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    losses = [line["loss"] for line in lines if line["step"] > 150]
    np.testing.assert_allclose(losses, EXPECTED["losses_after_resuming"][name], rtol=1e-2)
