"""What the README's first command trains: no flag names a model, a backbone or a decoding."""

import shutil

import numpy as np
import pytest

import diffjax
from diffjax.inference import generation
from diffjax.runs import RunFolder
from tests import posts, yards

SMALLER = {"image_height": 56, "image_width": 70, "meteor": False}
UNSEEN = [yards.draw(number) for number in range(300, 332)]
BUILT = UNSEEN[::2]


def texts(captioner):
    return [caption.text for caption in captioner.caption_many(pair[:2] for pair in BUILT)]


def share_right(captions):
    return np.mean([text == pair[2] for text, pair in zip(captions, BUILT, strict=True)])


def test_the_default_says_where_and_how_small_things_lie(tmp_path):
    table = posts.write_posts(tmp_path / "posts", 190, 40)
    narrow = {"width": 64, "feed_forward": 64, "cells": 8, "steps": 600, "max_length": 20}
    results = diffjax.train(tmp_path / "run", data=table, facts="pose,place", **SMALLER, **narrow)
    assert results["test"]["facts"] >= 0.85 and results["test"]["detection"] >= 0.95
    caption = diffjax.load(tmp_path / "run").caption(*posts.draw(1001)[:2], attention=True)
    assert caption.confidence > 0.5 and caption.attention.words.shape[1:] == (2, 4, 5)


@pytest.fixture(scope="module")
def barely_trained(shared_folder):
    """On photographs, for so few steps that its decoder cannot write yet."""

    def train(folder):
        table = yards.write_yards(folder / "yards", 80)
        flags = {"steps": 2000, "max_steps": 10, "max_length": 8, "decode": "retrieval"}
        diffjax.train(folder / "run", data=table, **SMALLER, **flags)

    return shared_folder("barely trained", train) / "run"


def test_photographs_can_get_training_captions_while_those_do_better(barely_trained, tmp_path):
    captioner = diffjax.load(barely_trained)
    assert (captioner.settings.model, captioner.settings.backbone) == ("closeup", "dinov2_resnet")
    captions = texts(captioner)
    assert share_right(captions) >= 0.85
    assert [captioner.caption(*pair[:2]).text for pair in BUILT[:4]] == captions[:4]
    exported = diffjax.export(barely_trained, tmp_path / "shared", with_captions=True)
    assert texts(diffjax.load(exported)) == captions
    assert share_right(texts(diffjax.load(barely_trained, decode="consensus"))) < 0.5


def test_a_repertoire_that_was_fitted_to_other_weights_is_not_used(barely_trained, tmp_path):
    run = RunFolder(shutil.copytree(barely_trained, tmp_path / "run"))
    arrays = run.read_arrays("repertoire")
    run.write_arrays("repertoire", arrays | {"tuned": arrays["tuned"][::-1]})
    assert texts(diffjax.load(run.path)) != texts(diffjax.load(barely_trained))


def test_consensus_draws_more_samples_only_for_a_change(yard_run, monkeypatch):
    counts, choose = [], generation.consensus
    monkeypatch.setattr(generation, "consensus", lambda *x: counts.append(len(x[0])) or choose(*x))
    captioner = diffjax.load(yard_run, decode="consensus", samples=256)
    assert [captioner.caption(*pair[:2]).text for pair in UNSEEN[:2]] == [x[2] for x in UNSEEN[:2]]
    assert counts == [256, 32]


def test_four_devices_caption_as_one_does(yard_run, request):
    def captions():
        return list(diffjax.load(yard_run).caption_many(pair[:2] for pair in UNSEEN[:8]))

    alone = captions()
    request.getfixturevalue("four_devices")
    assert captions() == alone
