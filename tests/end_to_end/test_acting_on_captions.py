"""How sure a caption is, and where its change lies."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageColor

import diffjax
from diffjax.errors import RunError, SettingsError
from diffjax.features.store import FeatureStore
from diffjax.images import load_image
from diffjax.images.view import COLOURS
from diffjax.inference.decoding.forecast import Forecast
from diffjax.runs import RunFolder
from tests import yards

UNSEEN = [yards.draw(number) for number in range(500, 524)]


@pytest.fixture(scope="module")
def captioner(yard_run):
    return diffjax.load(yard_run)


def covers(regions, box):
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    left, top, width, height = regions[0].box
    return left <= x <= left + width and top <= y <= top + height and width < 3 * box[2]


def test_the_default_learns_under_changing_light_in_any_language(yard_run):
    assert RunFolder(yard_run).config()["settings"]["model"] == "closeup"
    test = RunFolder(yard_run).results()["test"]
    assert test["detection"] >= 0.9 and test["changed_cider"] > test["constant_changed"]["cider"]
    assert test["brier"] < 0.05 and test["region_iou"] > 0.4 and test["unfamiliar"] < 0.1


def test_captions_say_how_sure_and_where(captioner):
    captions = list(captioner.caption_many(pair[:2] for pair in UNSEEN))
    for caption, (*_, box) in zip(captions, UNSEEN, strict=True):
        assert caption.changed == (caption.change_probability > 0.5) == bool(box)
        assert covers(caption.regions, box) if box else caption.regions == ()
        assert 0 <= caption.confidence <= 1 and caption.reversed is False
        assert caption.text not in caption.alternatives


def test_a_hesitant_model_is_less_confident_and_offers_only_sentences(yard_run, captioner):
    hesitant = diffjax.load(yard_run, decode="greedy", sample_temperature=3.0)
    sure, unsure = (each.caption(*UNSEEN[0][:2]) for each in (captioner, hesitant))
    assert sure.text == unsure.text and sure.confidence > unsure.confidence
    assert set(unsure.alternatives) <= {x[2] for x in UNSEEN} - {unsure.text}  # and no babble


def test_a_shed_that_is_torn_down_counts_as_a_change_though_training_showed_none(captioner):
    captions = list(captioner.caption_many((b, a) for a, b, _, box in UNSEEN if box))
    assert all(caption.change_probability > 0.5 and caption.reversed for caption in captions)
    assert all(c.wording == "measured" and "steht" not in c.text for c in captions)
    assert np.mean([c.text.startswith("something was removed from the") for c in captions]) > 0.8


def test_the_command_warns_of_a_reversed_change(cli, yard_run, captioner, tmp_path):
    images = tmp_path / "empty.png", tmp_path / "built.png"
    for image, path in zip(UNSEEN[0], images, strict=False):
        image.save(path)
    for order, is_reversed in ((1, False), (-1, True)):
        _, output, errors = cli("caption", f"--workdir={yard_run}", "--json", *images[::order])
        assert json.loads(output)["reversed"] is is_reversed
        assert ("wrong way round" in errors) is is_reversed
        assert ("reverse" in str(captioner.caption(*images[::order]).remarks)) is is_reversed


def test_noise_and_blanks_are_unfamiliar(captioner):
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    blank, yard = Image.new("RGB", yards.SIZE, "white"), UNSEEN[1][0]
    pairs = [(noise, noise), (blank, blank), (yard, blank), (yard, yard)]
    assert [c.unfamiliar for c in captioner.caption_many(pairs)] == [True, True, True, False]
    strange = captioner.caption(yard, blank)
    assert (strange.wording, strange.confidence) == (
        "measured",
        0,
    ) and "Schuppen" not in strange.text


def test_a_sentence_that_the_changes_do_not_bear_out_is_not_given(captioner, monkeypatch):
    assert captioner.caption(*UNSEEN[0][:2]).wording == "model"
    monkeypatch.setattr(Forecast, "chances", lambda *_: {})
    caption = captioner.caption(*UNSEEN[0][:2])
    assert caption.wording == "measured" and caption.text == caption.regions[0].phrase


def test_boxes_are_in_the_after_images_own_pixels(captioner):
    before, after, _, box = UNSEEN[0]
    caption = captioner.caption(before, after.resize((512, 384)))
    assert covers(caption.regions, [4 * x for x in box])


def test_a_large_scene_is_described_tile_by_tile(captioner):
    rng = np.random.default_rng(0)
    before, after = (yards.lit(yards.ground(7, (300, 128)), rng) for _ in range(2))
    after.paste("red", (135, 40, 167, 72))
    caption = captioner.caption(before, after, tile=128)
    assert [tile.box for tile in caption.tiles] == [(x, 0, 128, 128) for x in (0, 128, 172)]
    assert [tile.caption.change_probability > 0.5 for tile in caption.tiles] == [False, True, False]
    assert "Schuppen" in caption.text and covers(caption.regions, (135, 40, 32, 32))
    with pytest.raises(SettingsError, match="--tile=3 "):
        captioner.caption(before, after, tile=3)


def test_the_command_aligns_draws_and_warns(cli, yard_run, tmp_path):
    before, after, _, box = UNSEEN[0]
    ImageChops.offset(before, 14, -9).save(moved := tmp_path / "moved.png")
    after.save(built := tmp_path / "built.png")
    Image.new("RGB", yards.SIZE).save(black := tmp_path / "black.png")
    flags = ("caption", f"--workdir={yard_run}", "--align", "--json")
    status, output, errors = cli(*flags, moved, built, f"--attention={tmp_path / 'a.png'}")
    answer = json.loads(output)
    assert (status, errors, answer["aligned"]) == (0, "", True)
    assert covers([diffjax.Region(**answer["regions"][0])], box)
    colour = ImageColor.getrgb(COLOURS[answer["regions"][0]["kind"]])
    assert (np.asarray(Image.open(tmp_path / "a.png")) == colour).all(-1).any()
    _, output, errors = cli(*flags, black, built)
    assert json.loads(output)["aligned"] is False
    assert "could not be aligned" in errors and "unlike those of training" in errors


def test_a_run_trained_with_align_aligns_when_it_captions(yard_run, tmp_path):
    table = yards.write_yards(tmp_path, 20)
    for path in (tmp_path / "before").iterdir():
        ImageChops.offset(Image.open(path), 12, 0).save(path)
    Image.new("RGB", yards.SIZE).save(tmp_path / "before" / "3.png")
    (tmp_path / "masks" / "18.png").unlink()
    results = diffjax.train(
        tmp_path / "run", data=table, align=True, model="nearest", **yards.SMALL
    )
    assert "1 of 20 pairs could not be aligned (3)" in results["run"]["warnings"][-1]
    assert any("18.png: no such file" in warning for warning in results["test"]["warnings"])
    captioner = diffjax.load(tmp_path / "run")
    (pair,) = FeatureStore(captioner.settings.features, align=True).matched(
        diffjax.load_dataset("pairs", table).splits["train"][1:2]
    )
    greys = [np.asarray(load_image(x).convert("L")).ravel() for x in (pair.before, pair.after)]
    assert np.corrcoef(*greys)[0, 1] > 0.9
    assert captioner.caption(*UNSEEN[1][:2]).aligned is True


def test_changes_need_no_run(cli, tmp_path):
    before, _, _, _ = UNSEEN[1]
    before, after = before.resize((384, 288)), before.resize((384, 288))
    after.paste(Image.effect_mandelbrot((90, 90), (-2, -1.5, 1, 1.5), 30), (240, 60))
    before.save(first := tmp_path / "a.png")
    after.save(second := tmp_path / "b.png")
    status, output, _ = cli("changes", first, second, "--json", f"--picture={tmp_path / 'c.png'}")
    found = json.loads(output)
    assert status == 0 and found["score"] > 0.5 and (tmp_path / "c.png").is_file()
    assert covers([diffjax.Region(**found["regions"][0])], (240, 60, 90, 90))
    assert found["changed"] and not diffjax.changes(first, first).changed
    assert "would replace an input" in cli("changes", first, second, f"--picture={first}")[2]


def test_changes_under_other_light_are_found_by_features():
    before = UNSEEN[1][0].resize((384, 288))
    after = before.point(lambda level: 0.6 * level)
    assert diffjax.changes(before, after).regions == ()
    after.paste(Image.effect_mandelbrot((90, 90), (-2, -1.5, 1, 1.5), 30), (240, 60))
    assert covers(diffjax.changes(before, after).regions, (240, 60, 90, 90))


def test_the_robustness_experiment_measures_the_parts_that_are_asked_for(in_process, yard_run):
    flag, module = f"--workdir={yard_run}", "experiments.robustness"
    output = in_process.output(flag, "--only=reversed,jitter", module=module)
    shares = {name: float(share) for name, share in re.findall(r"(.*?) +(\d\.\d+) ", output)}
    assert shares["new buildings, swapped: a change is stated, and not marked"] == 0
    assert shares["all pairs as they are: marked reversed"] == 0
    assert shares["changed, shifted by 1 pixel: the same sentence"] > 0.8
    assert not any("IoU" in name for name in shares)
    assert "no part 'mirror'" in in_process.error(flag, "--only=mirror", module=module)


def test_an_export_captions_alike_and_holds_nothing_private(cli, yard_run, captioner, tmp_path):
    assert cli("export", f"--workdir={yard_run}", f"--output={tmp_path / 'shared'}")[0] == 0
    files = {path.name: path.read_bytes() for path in (tmp_path / "shared").rglob("*")}
    assert {name.rpartition(".")[2] for name in files} == {"json", "safetensors", "md"}
    assert not any(b"private" in content or b"data:image" in content for content in files.values())
    assert f"{RunFolder(yard_run).results()['test']['cider']:.3f}".encode() in files["README.md"]
    pairs = [pair[:2] for pair in UNSEEN]
    exported = diffjax.load(tmp_path / "shared")
    assert list(exported.caption_many(pairs)) == list(captioner.caption_many(pairs))
    with pytest.raises(RunError, match="not an empty folder"):
        diffjax.export(yard_run, tmp_path / "shared")
    with pytest.raises(RunError, match="--init_from"):
        diffjax.train(tmp_path / "shared")


def test_an_export_loads_by_its_name_on_the_hub(yard_run, tmp_path, monkeypatch):
    from huggingface_hub import constants

    repository, commit = tmp_path / "hub" / "models--lab--sheds", "a" * 40
    diffjax.export(yard_run, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)
    assert "schuppen" in diffjax.load("lab/sheds").vocabulary.words
    with pytest.raises(RunError, match="nor could an export"):
        diffjax.load("lab/barns")
    (tmp_path / "lab").mkdir()
    with pytest.raises(RunError, match=r"not a run\. Give a training"):
        diffjax.load("lab/sheds")


def test_a_damaged_detector_is_noticed(yard_run, tmp_path):
    run = shutil.copytree(yard_run, tmp_path / "run")
    content = (run / "finder.safetensors").read_bytes()
    (run / "finder.safetensors").write_bytes(content[:-4000] + bytes(4000))
    with pytest.raises(RunError, match=r"finder\.safetensors is damaged"):
        diffjax.load(run)
