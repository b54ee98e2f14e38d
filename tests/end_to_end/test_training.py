import json
import sys

import numpy as np
import pytest

import diffjax
from diffjax.backbones.resnet_weights import load_resnet_weights
from diffjax.datasets.catalog import load_dataset
from diffjax.datasets.tfds import prepare
from diffjax.errors import SettingsError
from diffjax.runs import RunFolder
from diffjax.runs.checkpoints import Checkpoints
from tests.layouts import write_layout


@pytest.mark.parametrize(
    "name", ["spot_the_diff", "clevr_change", "clevr_dc", "image_editing", "levir_cc"]
)
def test_each_experiment_trains_on_its_layout(in_process, tmp_path, name):
    data, workdir = write_layout(name, tmp_path / "data"), tmp_path / "run"
    flags = [f"--data={data}", f"--workdir={workdir}", "--max_steps=2", *in_process.tiny_flags]
    if name != "levir_cc":  # A network takes seconds to compile, and one shows enough.
        flags.append("--model=nearest")
    assert "Next, try: diffjax caption" in in_process.output(*flags, module=f"experiments.{name}")
    predictions = json.loads((workdir / "predictions" / "test.json").read_text())
    test = load_dataset(name, data).splits["test"]
    assert [p["image_id"] for p in predictions] == [pair.id for pair in test]


def test_both_stages_on_the_blocks_world(command, tmp_path, four_devices):
    settings = command.tiny | {"dataset": "blocks", "world_size": 8, "model": "diff", "heads": 2}
    settings |= {"fine_tune": True, "frozen_steps": 2, "rematerialise": True, "augment": 1}
    settings |= {"features_on_device": "yes", "beam_size": 2, "meteor": False}
    settings |= {"keep_optimizer": True, "fine_tune_batch_size": 8}
    diffjax.train(tmp_path, max_steps=2, **settings)
    results = diffjax.train(tmp_path, max_steps=4, **settings)
    assert {"target", "landmark", "spatial", "other", "relation"} <= results[
        "test_relabelled"
    ].keys()
    assert "Generated" in results["test"]["provenance"]

    params = Checkpoints(tmp_path / "checkpoints").params(4)
    tuned = {k.removeprefix("backbone."): v for k, v in params.items() if "backbone." in k}
    original = load_resnet_weights("resnet18", 2)
    assert tuned and all(not np.array_equal(tuned[k], original[k]) for k in tuned)
    assert all(k.startswith("stages.1.") and not k.endswith(("mean", "variance")) for k in tuned)


def test_dirl_on_shapes_has_types_pointing_and_matching(command, dirl_run, tmp_path):
    settings = command.tiny | {"dataset": "shapes", "world_size": 12, "model": "dirl"}
    assert {"type", "pointing", "confusion"} <= RunFolder(dirl_run).results()["test"].keys()
    images = [dirl_run / "examples" / name for name in ("before.png", "after.png")]
    caption = diffjax.load(dirl_run).caption(*images, attention=True)
    assert caption.attention.words.shape == (len(caption.words), 2, 4, 6)
    np.testing.assert_allclose(caption.attention.matching.sum(-1), np.ones((2, 24)), atol=1e-4)
    with pytest.raises(SettingsError, match="compare the pairs of a batch"):
        diffjax.train(tmp_path / "parts", **settings | {"accumulate": 2, "batch_size": 8})


def test_nearest_from_a_tfds_data_set_repeats_a_training_pairs_caption(pairs_csv, tmp_path):
    prepare(load_dataset("pairs", pairs_csv), tmp_path / "tfds")
    name = next((tmp_path / "tfds").glob("*pairs*")).name
    data = {"dataset": f"tfds:{name}", "data": tmp_path / "tfds"}
    diffjax.train(tmp_path / "run", model="nearest", meteor=False, **data)
    captioner = diffjax.load(tmp_path / "run")
    for pair in load_dataset("pairs", pairs_csv).splits["train"][:3]:
        assert captioner.caption(pair.before, pair.after).text == pair.captions[0]


def test_training_needs_neither_pycocoevalcap_nor_tfds(command, pairs_csv, tmp_path, monkeypatch):
    for package in ("pycocoevalcap", "tensorflow_datasets"):
        for name in {package, *(name for name in sys.modules if name.startswith(package))}:
            monkeypatch.setitem(sys.modules, name, None)
    results = diffjax.train(tmp_path, data=pairs_csv, max_steps=2, **command.tiny)
    assert "val_cider" in (tmp_path / "metrics.jsonl").read_text()
    assert results["test"]["cider"] is None and "cider" in results["test"]["not_computed"]


def test_dirl_trains_by_scene_on_clevr_change(command, tmp_path):
    data = write_layout("clevr_change", tmp_path / "data")
    settings = command.tiny | {"dataset": "clevr_change", "data": data, "preset": "paper"}
    settings |= {"backbone": "resnet18", "word_width": 8, "batch_size": 8, "meteor": False}
    assert diffjax.train(tmp_path / "run", max_steps=2, **settings)["run"]["steps"] == 2
    assert "by type of change" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_raf_is_a_stage_of_mvam(command, pairs_csv, tmp_path):
    settings = command.tiny | {"data": pairs_csv, "model": "mvam", "raf": True, "steps": 2}
    diffjax.train(tmp_path, self_critical_steps=2, meteor=False, **settings)
    lines = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert [line["step"] for line in lines if "map_loss" in line] == [4]
    with pytest.raises(SettingsError, match="self-critical"):
        diffjax.train(tmp_path / "other", self_critical_steps=0, **settings)


def test_missing_spice_jars_are_refused_before_training(command, pairs_csv, tmp_path):
    with pytest.raises(SettingsError, match="SPICE"):
        diffjax.train(tmp_path, data=pairs_csv, spice=True, spice_jars=tmp_path, **command.tiny)
    assert not (tmp_path / "config.json").exists()
