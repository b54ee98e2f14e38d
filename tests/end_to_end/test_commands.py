import csv
import io
import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import diffjax
from diffjax.errors import RunError
from diffjax.runs import RunFolder
from diffjax.runs.checkpoints import Checkpoints
from diffjax.workflows.diagnostics import benchmark_run
from tests.layouts import write_layout
from tests.ports import free_port


def read(path):
    return json.loads(path.read_text())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def test_a_run_folder_is_complete_and_evaluates_to_its_own_scores(in_process, run, tmp_path):
    config, results = read(run / "config.json"), read(run / "results.json")
    assert config["format_version"] == 1 and {"data", "backbone", "versions"} <= config.keys()
    assert {"bleu4", "rouge_l", "cider", "constant"} <= results["test"].keys()
    assert (run / "report.html").stat().st_size > 10_000

    copy = shutil.copytree(run, tmp_path / "copy")
    again = json.loads(in_process.output("evaluate", f"--workdir={copy}", "--json", "--nometeor"))
    assert again["test"] == results["test"] and again["cider"] == results["test"]["cider"]
    written = in_process.output("report", f"--workdir={copy}", f"--workdir={run}").splitlines()
    assert [line.rpartition(".")[2] for line in written] == ["html", "md", "tex"]


def test_a_copied_run_captions_any_two_images_without_cache_or_hub(command, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    before, after, figure = tmp_path / "a.jpg", tmp_path / "b.png", tmp_path / "out.png"
    Image.new("RGB", (640, 480), "red").save(before)
    Image.new("RGBA", (100, 300), "blue").save(after)
    alone = {"DIFFJAX_CACHE_DIR": str(tmp_path), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    arguments = ("caption", f"--workdir={copy}", before, after, "--json", f"--attention={figure}")
    text = json.loads(command.output(*arguments, **alone))["caption"]
    assert text and Image.open(figure).width > 500
    assert (
        diffjax.load(copy).caption(np.asarray(Image.open(before)), Image.open(after)).text == text
    )


def test_captioning_a_table_agrees_with_the_predictions(in_process, run, pairs_csv):
    printed = in_process.output("caption", f"--workdir={run}", f"--data={pairs_csv}")
    captions = {row["image_id"]: row["caption"] for row in csv.DictReader(io.StringIO(printed))}
    assert len(captions) == 20
    for prediction in read(run / "predictions" / "test.json"):
        assert captions[prediction["image_id"]] == prediction["caption"]


def test_a_run_killed_while_saving_ends_like_an_unbroken_one(in_process, run, pairs_csv, tmp_path):
    flags = ("train", f"--data={pairs_csv}", f"--workdir={tmp_path}", *in_process.tiny_flags)
    process = in_process.start(*flags, "--checkpoint_every=3")
    while process.poll() is None and not any(tmp_path.glob("checkpoints/1[258]*tmp*")):
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert not (tmp_path / "results.json").exists()
    in_process.output(*flags)
    resumed, unbroken = (Checkpoints(w / "checkpoints").params(30) for w in (tmp_path, run))
    assert all(np.array_equal(resumed[key], unbroken[key]) for key in unbroken)
    assert read(tmp_path / "predictions/test.json") == read(run / "predictions/test.json")


def test_two_hosts_start_a_run_that_one_device_finishes(command, in_process, pairs_csv, tmp_path):
    flags = ("train", f"--data={pairs_csv}", f"--workdir={tmp_path}", *command.tiny_flags)
    cluster = (
        f"--coordinator=127.0.0.1:{free_port()}",
        "--processes=2",
        "--max_steps=10",
        "--json",
    )
    hosts = [command.start(*flags, *cluster, f"--process_id={i}") for i in range(2)]
    try:
        (first, errors), (second, more) = (host.communicate(timeout=600) for host in hosts)
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], errors + more
    assert json.loads(first)["run"]["devices"] == 2 and not second
    begun = RunFolder(tmp_path).log()
    alone = json.loads(in_process.output(*flags, "--json"))["run"]
    assert (alone["devices"], alone["steps"]) == (1, 30)
    assert RunFolder(tmp_path).log()[: len(begun)] == begun


def test_a_workdir_in_use_or_with_another_run_is_refused_untouched(
    command, in_process, run, pairs_csv, tmp_path
):
    copy = shutil.copytree(run, tmp_path / "run")
    before = contents(copy)
    flags = ("train", f"--data={pairs_csv}", f"--workdir={copy}", *command.tiny_flags)
    assert "--seed=0 (now 1)" in in_process.error(*flags, "--seed=1")
    with RunFolder(copy).locked():
        assert "Another run is using" in command.error(*flags)
    assert contents(copy) == before


def test_other_data_is_scored_apart_and_never_resumed_on(command, run, tmp_path):
    table, copy = write_layout("pairs", tmp_path / "data"), shutil.copytree(run, tmp_path / "run")
    for image in (tmp_path / "data").rglob("*.png"):
        Image.open(image).rotate(90).save(image)
    with pytest.raises(RunError, match="trained with other data"):
        diffjax.train(copy, data=table, **command.tiny)
    diffjax.evaluate(copy, data=table, meteor=False)
    assert read(copy / "results.json") == read(run / "results.json")
    assert list(copy.glob("other-data/*/predictions/test.json"))


def test_features_that_do_not_fit_the_model_are_named(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    config = read(copy / "config.json")
    config["settings"]["image_height"] = 64
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(RunError, match=r"to be \(8, 8\), but found \(4, 8\)"):
        diffjax.load(copy)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--data=nowhere", "nowhere does not exist"),
        ("--model=fokus", "is not one of diff"),
        ("--heads=1", "at least 2"),
        ("--batch_size=many", "batch_size"),
        ("--modle=diff", "Did you mean: model"),
        ("--dataset=block", "did you mean blocks"),
        ("--weights=gone.safetensors", "no weights file at gone.safetensors"),
    ],
)
def test_a_mistake_gives_one_message_and_no_folder(in_process, pairs_csv, tmp_path, flag, message):
    flags = ("train", f"--data={pairs_csv}", f"--workdir={tmp_path / 'run'}", flag)
    assert message in in_process.error(*flags)
    assert not (tmp_path / "run").exists()


def test_weights_that_cannot_be_downloaded_leave_no_folder(command, pairs_csv, tmp_path):
    flags = (f"--data={pairs_csv}", f"--workdir={tmp_path / 'run'}", "--weights=nobody/nothing")
    assert "Could not download" in command.error("train", *flags, HF_HUB_OFFLINE="1")
    assert not (tmp_path / "run").exists()


def test_a_run_given_as_weights_gets_advice(run, pairs_csv, tmp_path):
    with pytest.raises(diffjax.DiffjaxError, match="--init_from"):
        diffjax.train(tmp_path, data=pairs_csv, weights=run)


def test_inspect_reports_the_bad_images_that_train_refuses(in_process, tmp_path):
    table = write_layout("pairs", tmp_path)
    broken, gone = sorted(tmp_path.rglob("*.png"))[:2]
    broken.write_text("<html>")
    gone.unlink()
    splits = json.loads(in_process.output("inspect", f"--data={table}", "--json"))["splits"]
    assert sum(split["missing_images"] for split in splits.values()) == 1
    errors = in_process.error("train", f"--data={table}", f"--workdir={tmp_path / 'run'}")
    assert broken.name in errors and gone.name in errors


def test_score_prints_json(in_process, run):
    predictions = run / "predictions" / "test.json"
    flags = (f"--predictions={predictions}", f"--references={predictions}", "--metrics=rouge")
    assert json.loads(in_process.output("score", *flags, "--json"))["rouge_l"] == 1


def test_help_shows_the_presets_defaults_without_importing_jax():
    command = [sys.executable, "-X", "importtime", "-m", "experiments.blocks"]
    shown = subprocess.run([*command, "--preset=paper", "--help"], capture_output=True, text=True)
    assert "resnet101)" in shown.stdout and "--max_steps" in shown.stdout
    assert "diffjax.settings" in shown.stderr and " jax" not in shown.stderr


def test_the_benchmark_runs(in_process):
    flags = (
        "--preset=quick",
        "--only=dirl_greedy,host_step,vlm_greedy,vlm_tower",
        "--repeats=1",
        "--json",
    )
    figures = json.loads(in_process.output(*flags, module="experiments.benchmark"))
    assert {
        "dirl_greedy_s",
        "dirl_greedy_compile_s",
        "matmul_gflops",
        "host_step_ms",
        "vlm_greedy_s",
        "vlm_tower_s",
    } <= figures.keys()


def test_the_benchmark_times_two_runs_and_a_caption(command, pairs_csv, tmp_path, cache_dir):
    (tmp_path / "compiled").symlink_to(cache_dir / "compiled")
    flags = command.tiny | {"data": pairs_csv, "meteor": False}
    figures = {}
    for case in (benchmark_run.first_run, benchmark_run.second_seed, benchmark_run.warm_caption):
        figures |= case(flags, tmp_path)
    phases = [figures[f"run_{name}_s"] for name in ("reading", "features", "training", "scoring")]
    assert 0 < sum(phases) < figures["run_s"]
    assert {"second_seed_s", "caption_over_backbone"} <= figures.keys()
    assert not (tmp_path / "second" / "results.json").exists()
