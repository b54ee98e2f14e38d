"""That training teaches something, and what can be done with a run that has learned."""

import shutil

import numpy as np
import pytest

import diffjax
from diffjax.errors import RunError, SettingsError
from diffjax.runs import RunFolder
from diffjax.runs.checkpoints import Checkpoints
from tests import yards
from tests.boxes import SMALL, draw, write_boxes

UNSEEN = [draw(number) for number in range(200, 224)]


@pytest.fixture(scope="module")
def learned(shared_folder):
    def train(folder):
        diffjax.train(folder / "run", data=write_boxes(folder), **SMALL)

    return shared_folder("learned boxes", train) / "run"


def texts(captioner, swapped=False):
    pairs = ((b, a) if swapped else (a, b) for a, b, _ in UNSEEN)
    return [caption.text for caption in captioner.caption_many(pairs)]


def share_right(captions, reword=str):
    return np.mean(
        [text == reword(truth) for text, (*_, truth) in zip(captions, UNSEEN, strict=True)]
    )


def test_training_learns_which_image_came_first(learned):
    captioner, test = diffjax.load(learned), RunFolder(learned).results()["test"]
    assert share_right(texts(captioner)) >= 0.9 and test["bleu4"] >= 0.9
    assert share_right(texts(captioner, swapped=True)) <= 0.1
    assert "beats one constant sentence" in test["verdict"]


@pytest.mark.parametrize("decode", ["beam", "sample", "consensus"])
def test_a_pair_gets_the_same_sentence_alone_and_among_others(learned, decode):
    captioner = diffjax.load(learned, decode=decode)
    together = texts(captioner)
    assert share_right(together) >= (0.5 if decode == "sample" else 0.9)
    assert [captioner.caption(*pair[:2]).text for pair in UNSEEN[:6]] == together[:6]


def test_other_decoding_is_scored_apart(learned, tmp_path):
    run = shutil.copytree(learned, tmp_path / "run")
    own = {path: path.read_bytes() for path in run.rglob("*.json")}
    assert diffjax.evaluate(run, decode="beam", meteor=False)["test"]["decoding"] == "beam"
    assert {path: path.read_bytes() for path in own} == own
    assert len(list(run.glob("other-decoding/beam*/results.json"))) == 1
    with pytest.raises(RunError, match=r"--decode=consensus \(now beam\)"):
        diffjax.train(run, decode="beam")


def test_self_critical_steps_can_be_added_and_resumed(learned, tmp_path):
    unbroken, resumed = (shutil.copytree(learned, tmp_path / name) for name in "ab")
    results = diffjax.train(unbroken, self_critical_steps=8)
    diffjax.train(resumed, self_critical_steps=8, max_steps=203)
    stored = [RunFolder(run).config()["settings"] for run in (learned, resumed)]
    # It keeps its own settings, whatever the recipes say.
    assert stored[1] == stored[0] | {"self_critical_steps": 8, "max_steps": 203}
    diffjax.train(resumed)
    one, other = (Checkpoints(run / "checkpoints").params(208) for run in (unbroken, resumed))
    assert all(np.array_equal(one[name], other[name]) for name in one)
    assert results["run"]["steps"] == 208 and results["test"]["distinct_captions"] == 6
    assert RunFolder(unbroken).log()[-1]["reward"] > 1
    with pytest.raises(RunError, match="may only rise"):
        diffjax.train(unbroken, self_critical_steps=0)


def test_a_run_starts_from_another_with_other_words_and_size(learned, tmp_path):
    def reword(caption):
        return f"{caption} just now"

    flags = {k: SMALL[k] for k in ("batch_size", "captions_per_pair", "max_length", "meteor")}
    flags |= {"data": write_boxes(tmp_path, reword), "image_height": 28, "image_width": 40}
    diffjax.train(tmp_path / "run", init_from=learned, steps=1, learning_rate=1e-9, **flags)
    captioner = diffjax.load(tmp_path / "run")
    assert "now" in captioner.vocabulary.words and captioner.settings.features.grid == (7, 10)
    assert share_right([" ".join(text.split()[:4]) for text in texts(captioner)]) >= 0.8
    with pytest.raises(SettingsError, match="do not fit these flags"):
        diffjax.train(tmp_path / "wide", init_from=learned, width=64, **flags)


def test_dense_learns_under_changing_light(yard_run, tmp_path):
    flags = yards.SMALL | {"model": "dense", "eval_every": 200}
    test = diffjax.train(tmp_path, data=yard_run.parent / "pairs.csv", **flags)["test"]
    assert test["detection"] >= 0.9 and test["changed_cider"] > test["constant_changed"]["cider"]
