"""A run that was damaged, or received from somebody else."""

import csv
import io
import json
import os
import shutil

import pytest
from PIL import Image

import diffjax
from diffjax.errors import RunError
from diffjax.runs import RunFolder
from diffjax.runs.checkpoints import Checkpoints
from tests.layouts import write_layout


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def zero_part(path):
    content = bytearray(path.read_bytes())
    start = len(content) * 2 // 3
    content[start : start + 200] = bytes(len(content[start : start + 200]))
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["backbone", "normaliser"])
def test_zeroed_arrays_are_named(copy, name):
    zero_part(copy / f"{name}.safetensors")
    with pytest.raises(RunError, match=rf"{name}\.safetensors is damaged"):
        diffjax.load(copy)


def test_a_zeroed_checkpoint_is_never_used(copy):
    zero_part(max((copy / "checkpoints/30/params").rglob("*"), key=os.path.getsize))
    with pytest.raises(RunError, match="is damaged"):
        Checkpoints(copy / "checkpoints").params(30)


def test_truncated_checkpoints_give_one_message(command, copy):
    for file in (copy / "checkpoints").rglob("d/*"):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert len(command.error("caption", f"--workdir={copy}", "a.png", "b.png").splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("vocabulary.json", lambda words: [*words[:4], 7, *words[5:]]),
        ("vocabulary.json", lambda words: {}),
        ("phrasing.json", lambda values: values | {"frequencies": {"a": "many"}}),
        ("spelling.json", lambda values: values | {"gaps": [1]}),
        ("config.json", lambda config: config | {"data": {}}),
        ("config.json", lambda config: config | {"backbone": None}),
        ("config.json", lambda c: c | {"settings": c["settings"] | {"encoder_layers": 2 * 10**9}}),
        ("config.json", lambda c: c | {"settings": c["settings"] | {"model": ["focus"]}}),
        ("results.json", lambda results: results | {"run": 3}),
        (
            "results.json",
            lambda results: results | {"val": {"pairs": 1, "intervals": 0, "cider": 1.0}},
        ),
    ],
)
def test_a_file_of_the_wrong_form_is_named(copy, name, edit):
    (copy / name).write_text(json.dumps(edit(json.loads((copy / name).read_text("utf-8")))))
    with pytest.raises(RunError, match=name):
        diffjax.evaluate(copy, meteor=False)


@pytest.mark.parametrize("link", ["predictions", "checkpoints", "examples/before.png", ".lock"])
def test_nothing_is_written_through_a_link(copy, tmp_path, link):
    outside = shutil.move(copy / link, tmp_path / "outside")
    files = [file for file in (outside, *outside.rglob("*")) if file.is_file()]
    for file in files if link != "checkpoints" else ():
        file.write_text("mine")
    before = [file.read_bytes() for file in files]
    (copy / link).symlink_to(outside)
    if outside.is_dir():
        with pytest.raises(RunError, match="leads out of the run"):
            diffjax.train(copy, max_steps=31)
    else:
        diffjax.train(copy)
    assert [file.read_bytes() for file in files] == before


def test_results_are_not_replaced_by_those_of_other_test_images(copy, tmp_path):
    table = write_layout("pairs", tmp_path / "data")
    image = diffjax.load_dataset("pairs", table).splits["test"][0].after
    Image.open(image).rotate(90).save(image)
    results = RunFolder(copy).results()
    with pytest.raises(RunError, match="diffjax evaluate"):
        diffjax.train(copy, data=table)
    assert RunFolder(copy).results() == results


def test_a_stored_meteor_outlives_scoring_without_it_and_time_adds_up(copy):
    folder = RunFolder(copy)
    results = folder.results()
    results["test"]["meteor"], results["run"]["seconds"] = 0.25, 1000.0
    folder.write_json("results.json", results)
    assert diffjax.evaluate(copy, meteor=False)["test"]["meteor"] == 0.25
    again = diffjax.train(copy)
    assert again["test"] == results["test"] and again["run"]["seconds"] > 1000


def test_faults_of_the_data_reach_the_results_and_the_report(command, tmp_path):
    table = write_layout("pairs", tmp_path / "data")
    train, _, test = diffjax.load_dataset("pairs", table).splits.values()
    shutil.copy(train[0].before, test[0].before)
    shutil.copy(train[1].before, train[1].after)
    Image.new("RGB", (48, 32)).save(train[2].after)
    flags = command.tiny | {"max_length": 2, "model": "nearest", "meteor": False}
    warnings = " ".join(diffjax.train(tmp_path / "run", data=table, **flags)["run"]["warnings"])
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    for words in ("also in train", "one image twice", "black", "cut at --max_length=2"):
        assert words in warnings and words in page


def test_every_row_of_a_table_comes_back_as_text(cli, run, tmp_path):
    Image.new("RGB", (48, 32), "red").save(tmp_path / "a.png")
    (tmp_path / "b.png").write_text("not a picture")
    rows = ["id,before,after", "-3,a.png,a.png", "bad,a.png,b.png", "x\x1b[2Jy,a.png,a.png"]
    (tmp_path / "new.csv").write_text("\n".join(rows))
    status, printed, errors = cli("caption", f"--workdir={run}", f"--data={tmp_path / 'new.csv'}")
    first, bad, last = csv.DictReader(io.StringIO(printed))
    assert status == 1 and "1 of the 3 rows" in errors and "\x1b" not in printed
    assert first["caption"] == last["caption"] != "" and "b.png" in bad["error"]
    (tmp_path / "out.csv").write_text(printed)
    references = {"-3": first["caption"], "bad": "", last["image_id"]: last["caption"]}
    assert diffjax.score(tmp_path / "out.csv", references, "rouge")["pairs"] == 3
