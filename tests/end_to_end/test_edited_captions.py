"""Training again after captions were edited: what is reused, and that the result is the same."""

import threading

import numpy as np
import pytest

import diffjax
from diffjax.runs import RunFolder, names
from diffjax.runs.checkpoints import Checkpoints
from diffjax.training import detector
from diffjax.training.loop import Trainer
from diffjax.vocabulary import END
from tests import yards

BRIEF = yards.SMALL | {"steps": 2, "vocabulary_multiple": 10}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edited")
    table = yards.write_yards(folder, 30)
    diffjax.train(folder / "run", data=table, cache_dir=folder / "cache", **BRIEF)
    return folder


def train_again(first, workdir, old, new, **flags):
    table = first / f"{workdir.name}.csv"
    table.write_text((first / "pairs.csv").read_text().replace(old, new))
    diffjax.train(workdir, data=table, cache_dir=first / "cache", **BRIEF | flags)
    return RunFolder(workdir)


def best(run):
    return Checkpoints(run.checkpoints).best_params()


def test_a_new_word_needs_no_other_shapes_and_no_new_detector(first, tmp_path, monkeypatch):
    monkeypatch.delattr(detector, "fit_detector")
    earlier, run = RunFolder(first / "run"), train_again(first, tmp_path, "da,", "dort drüben,")
    words, more = (x.read_json("vocabulary.json", list) for x in (earlier, run))
    assert len(more) == len(words) + 1
    assert [x.shape for x in best(run).values()] == [x.shape for x in best(earlier).values()]
    found, expected = (x.read_arrays(names.DETECTOR) for x in (run, earlier))
    for name in expected.keys() - {"verdict"}:
        np.testing.assert_array_equal(found[name], expected[name])


def test_a_pair_that_now_counts_as_changed_needs_a_new_detector(first, tmp_path):
    old = "after/1.png,alles wie vorher,train,0"
    new = "after/1.png,ein roter Schuppen steht da,train,1"
    run = train_again(first, tmp_path, old, new, model="detector")
    found, earlier = (x.read_arrays(names.DETECTOR) for x in (run, RunFolder(first / "run")))
    assert not np.array_equal(found["direction"], earlier["direction"])


def test_a_damaged_detector_in_the_cache_is_fitted_again(first, tmp_path):
    kept = min(first.glob("cache/features/*/detectors/*"), key=lambda x: x.stat().st_mtime)
    whole = kept.read_bytes()
    kept.write_bytes(whole[:-4] + b"junk")
    train_again(first, tmp_path, "", "", model="detector")
    assert kept.read_bytes() == whole


def test_ctrl_c_does_not_wait_for_a_new_detector(first, tmp_path, monkeypatch):
    begun, finished = threading.Event(), threading.Event()

    def fit_for_long(train, *_):
        begun.set()
        for _ in range(3000):
            train.grids([0])
            finished.wait(0.01)
        finished.set()

    def interrupted(_):
        assert begun.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(detector, "fit_detector", fit_for_long)
    monkeypatch.setattr(Trainer, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train_again(first, tmp_path, "", "", seed=5)
    assert not finished.is_set()


@pytest.mark.parametrize("decode", ["greedy", "sample"])
def test_the_room_for_more_words_is_never_written(first, tmp_path, decode):
    """Not even where it is by far the likeliest."""
    export = RunFolder(diffjax.export(first / "run", tmp_path / "export"))
    words, weights = export.read_json("vocabulary.json", list), export.read_arrays("model")
    bias = weights["speaker.output_bias"].copy()
    assert len(words) < len(bias) == 20
    bias[len(words) :], bias[END] = 50, -50
    export.write_arrays("model", weights | {"speaker.output_bias": bias})
    export.write_json("config.json", {k: v for k, v in export.config().items() if k != "files"})
    caption = diffjax.load(export.path, decode=decode).caption(*yards.draw(0)[:2])
    assert len(caption.words) == BRIEF["max_length"]


def test_another_run_starts_from_one_with_room(first, tmp_path):
    flags = {"init_from": first / "run", "learning_rate": 1e-9, "vocabulary_multiple": 1}
    runs = train_again(first, tmp_path, "da,", "dort,", **flags), RunFolder(first / "run")
    rows = (
        best(x)["speaker.embedding.embedding"][x.read_json("vocabulary.json", list).index("steht")]
        for x in runs
    )
    np.testing.assert_allclose(*rows, atol=1e-6)
