"""--model=vlm around a toy language model."""

import csv
import json
import shutil

import numpy as np
import pytest

import diffjax
from diffjax.errors import RunError
from diffjax.models.language import tower
from diffjax.runs.checkpoints import Checkpoints
from diffjax.workflows.diagnostics.checks.toy_language_model import write_language_model
from tests import boxes

FLAGS = {name: boxes.SMALL[name] for name in ("stage", "image_height", "image_width", "meteor")}
FLAGS |= {"model": "vlm", "picture_tokens": 4, "width": 16, "learning_rate": 1e-2, "steps": 100}
FLAGS |= {"max_length": 16, "checkpoint_every": 95, "eval_every": 100}


def reword(caption):
    return "Box 2020 appeared!" if "appeared" in caption else "箱 vanished €5.0"


@pytest.fixture(scope="module")
def run(tmp_path_factory, language_model):
    folder = tmp_path_factory.mktemp("vlm")
    table = boxes.write_boxes(folder, reword)
    diffjax.train(folder / "run", data=table, language_model=language_model, **FLAGS)
    return folder / "run"


def test_it_compares_and_keeps_case_digits_and_script(run, cli, tmp_path):
    output = tmp_path / "out.csv"
    table = run.parent / "pairs.csv"
    assert cli("caption", f"--workdir={run}", f"--data={table}", f"--output={output}")[0] == 0
    rows = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))[72:]
    assert [row["caption"] for row in rows] == [row["input_caption"] for row in rows]
    assert all(0.5 < float(row["confidence"]) <= 1 for row in rows)
    assert "箱 vanished €5.0" in str(json.loads((run / "gallery.json").read_bytes()))


def test_resuming_changes_nothing_and_reads_the_towers_output_from_the_cache(
    run, tmp_path, monkeypatch
):
    again = shutil.copytree(run, tmp_path / "again")
    shutil.rmtree(again / "checkpoints" / "100")
    seen, look_at = [], tower.look_at
    monkeypatch.setattr(tower, "look_at", lambda *x: seen.append(x) or look_at(*x))
    diffjax.train(again)
    assert 0 < len(seen) < 8  # for the examples, which are captioned from their pixels
    unbroken, resumed = (Checkpoints(x / "checkpoints").params(100) for x in (run, again))
    assert {name.partition(".")[0] for name in resumed} == {"adapters", "difference"}
    for name, array in unbroken.items():
        np.testing.assert_array_equal(resumed[name], array)


def test_another_run_starts_from_it_sharded_and_in_bfloat16(run, tmp_path, four_devices):
    flags = FLAGS | {"steps": 2, "learning_rate": 1e-5, "parallel": "sharded"}
    table = run.parent / "pairs.csv"
    diffjax.train(tmp_path, data=table, init_from=run, precision="bfloat16", **flags)
    assert json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[0])["loss"] < 0.5


def test_an_export_names_no_folder_and_takes_only_its_own_language_model(
    run, language_model, tmp_path
):
    exported = diffjax.export(run, tmp_path / "export")
    assert not any(language_model.encode() in x.read_bytes() for x in exported.iterdir())
    moved, pair = shutil.copytree(language_model, tmp_path / "moved"), boxes.draw(100)
    assert diffjax.load(exported, language_model=moved).caption(*pair[:2]).text == reword(pair[2])
    with pytest.raises(RunError, match="another language model"):
        diffjax.load(exported, language_model=write_language_model(tmp_path / "other", seed=1))
