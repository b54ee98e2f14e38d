"""Runs the Python blocks of the pages as they are written, on the tutorial's drawn pairs."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from draw_pairs import write_pairs

import diffjax
from diffjax.features.normaliser import fit_normaliser, normalise

DOCS = Path(__file__).parents[2] / "docs"
TINY = {
    "image_height": 32,
    "image_width": 48,
    "stage": 2,
    "max_length": 6,
    "meteor": False,
}
TINY_MODEL = {"width": 16, "feed_forward": 16, "decoder_layers": 1, "batch_size": 4, "steps": 4}


def run_blocks(name):
    """In order and in one namespace, which is returned. Errors name the page's own lines."""
    text, names = (DOCS / name).read_text("utf-8"), {}
    blocks = list(re.finditer(r"(?ms)^```python\n(.*?)^```", text))
    assert blocks
    for block in blocks:
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, str(DOCS / name), "exec"), names)
    return names


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(Path("drawn"), 20)
    return Path("drawn")


def test_the_tutorials_script_writes_changed_and_unchanged_pairs(drawn):
    splits = diffjax.load_dataset("pairs", drawn / "pairs.csv").splits
    pairs = [pair for split in splits.values() for pair in split]
    assert len(pairs) == 20
    assert all(pair.before.exists() and pair.after.exists() for pair in pairs)
    assert {pair.change.type for pair in pairs} == {"change", "no_change"}


@pytest.mark.slow
def test_the_api_page(drawn, monkeypatch):
    tiny_train = functools.partial(diffjax.train, vocabulary_multiple=11, **TINY, **TINY_MODEL)
    monkeypatch.setitem(vars(diffjax), "train", tiny_train)
    names = run_blocks("api.md")
    assert names["summary"]["cider"] == pytest.approx(names["results"]["test"]["cider"])
    assert names["h"].shape == (2, 8, 196, 256)
    assert np.isfinite(names["losses"]["loss"])
    assert np.isfinite(names["encoding"].memory).all()

    features = np.random.default_rng(0).normal(size=(2, 3, 3, 4)).astype(np.float32)
    for kind in ("none", "standard", "pca", "zca"):
        statistics = fit_normaliser(kind, [features], channels=4)
        given = names["normalise"](features, **statistics)
        np.testing.assert_allclose(given, normalise(statistics, features), atol=1e-6)


@pytest.mark.slow
def test_the_service_answers_for_a_run_without_unchanged_pairs(drawn):
    table = drawn / "pairs.csv"
    rows = [row for row in table.read_text().splitlines() if not row.endswith(",0")]
    table.write_text("\n".join(rows))
    diffjax.train("run", data=table, model="nearest", **TINY)
    diffjax.export("run", "my-captioner", with_captions=True)

    names = run_blocks("captions.md")
    images = [(drawn / side / "000.png").read_bytes() for side in ("before", "after")]
    assert names["captioner"].caption(*images).change_probability is None
    assert names["describe"](*images)["needs_a_look"] is True
    assert "error" in names["describe"](b"not an image", images[1])
