import json
import pickle
from dataclasses import asdict, replace
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

import diffjax
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.python_inputs import image_pairs
from diffjax.datasets.saved import SAVED_NAME, read_saved, saved_text
from diffjax.datasets.shapes.world import make_shapes
from diffjax.errors import DataError
from diffjax.images import Levels, load_image
from diffjax.records import Caption, Pair, Region
from tests import boxes

DRAWN = [boxes.draw(number) for number in range(3)]
ROWS = [{"id": n, "before": a, "after": b, "caption": text} for n, (a, b, text) in enumerate(DRAWN)]
PAIRS = [Pair(str(n), a, np.asarray(b), (text,)) for n, (a, b, text) in enumerate(DRAWN)]


def files():
    for row in ROWS:
        for side in ("before", "after"):
            row[side].save(f"{side}{row['id']}.png")
    return [row | {side: f"{side}{row['id']}.png" for side in ("before", "after")} for row in ROWS]


KINDS = {
    "pairs": lambda: PAIRS,
    "generator": lambda: iter(PAIRS),
    "dataset": lambda: diffjax.Dataset("mine", {"train": PAIRS[:2], "test": PAIRS[2:]}),
    "pandas": lambda: pd.DataFrame(files()).convert_dtypes().set_index("id"),
    "pandas of images": lambda: pd.DataFrame(ROWS).assign(changed=pd.NA, group=np.nan),
    "pandas of pairs": lambda: pd.DataFrame(pair.to_dict() for pair in PAIRS),
    "arrow": lambda: pa.Table.from_pylist(files()),
    "hub": lambda: datasets.Dataset.from_list(ROWS[::-1]).select([2, 1, 0]).with_format("numpy"),
    "hub of files": lambda: datasets.Dataset.from_list(files()).cast_column(
        "after", datasets.Image()
    ),
    "hub stream": lambda: datasets.Dataset.from_list(ROWS).to_iterable_dataset(),
    "hub splits": lambda: datasets.Dataset.from_list(ROWS).train_test_split(1, shuffle=False),
}


def pixels(pairs):
    return [[load_image(image).tobytes() for image in images[:2]] for images in pairs]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_gives_the_same_pairs(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = PairsConfig().given(KINDS[kind](), tmp_path / "unpacked").pairs
    assert [(pair.id, pair.captions) for pair in pairs] == [(p.id, p.captions) for p in PAIRS]
    assert all(pair.before.is_absolute() for pair in pairs)
    assert pixels(image_pairs(pairs)) == pixels(image_pairs(KINDS[kind]())) == pixels(DRAWN)
    monkeypatch.setenv("PATH", "")  # which spares starting Java
    said = {pair.id: Caption(pair.captions[0]) for pair in PAIRS}
    assert diffjax.score(said, KINDS[kind](), "rouge")["rouge_l"] == 1


def test_a_row_of_gaps_is_skipped_as_in_a_file(tmp_path):
    table = pd.DataFrame([*ROWS, {}])
    assert [pair.id for pair in PairsConfig().given(table, tmp_path).pairs] == ["0", "1", "2"]


def test_other_iterables_pass_through_lazily():
    plain = [("a", "b")]
    assert image_pairs(plain) is plain
    endless = iter(lambda: plain[0], None)
    assert next(image_pairs(endless)) is plain[0]


@pytest.mark.parametrize("shape", [(5, 6), (5, 6, 3), (5, 6, 4), (5, 6, 7)])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
def test_an_array_keeps_its_values_for_bands_and_value_range(tmp_path, shape, kind):
    array = np.random.default_rng(0).integers(0, 200, shape).astype(kind)
    (pair,) = PairsConfig().given([Pair("1", array, array, ("x",))], tmp_path).pairs
    levels = Levels(str(np.atleast_3d(array).shape[2]), "0,200")
    assert load_image(pair.before, levels).tobytes() == load_image(array, levels).tobytes()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (7, "`data` is 7"),
        ([], "holds no pairs"),
        ({"before": ["a"]}, "not one of splits"),
        ({"holdout": PAIRS}, "'holdout' is unknown"),
        ([PAIRS[0], PAIRS[0]], "one id"),
        ([replace(PAIRS[0], after=None)], "pair '0', the image is empty"),
        ([replace(PAIRS[0], after=np.zeros((3, 32, 32)))], r"shape \(3, 32, 32\)"),
        (pd.DataFrame({"x": [1]}), "row 1: no column 'before'"),
    ],
)
def test_other_data_is_refused(tmp_path, data, words):
    with pytest.raises(DataError, match=words):
        PairsConfig().given(data, tmp_path)


def test_a_saved_dataset_keeps_all_that_is_scored(tmp_path):
    world = make_shapes(12)
    given = PairsConfig().given(world, tmp_path / "images")
    (tmp_path / SAVED_NAME).write_text(saved_text(given, tmp_path))
    assert read_saved(tmp_path / SAVED_NAME) == given
    assert (given.provenance, given.grammar) == (world.provenance, "clevr")
    assert [pair.change for pair in given.pairs] == [pair.change for pair in world.pairs]


def test_a_caption_shows_its_boxes_and_keeps_its_text_as_text():
    plain = Caption("<b>a box</b>", confidence=0.8123, regions=(Region((8, 6, 16, 12), 0.9),))
    shown = plain.with_images(*DRAWN[0][:2])
    html = pickle.loads(pickle.dumps(shown))._repr_html_()
    assert (
        html.count("<img") == 2 and "left:25.000%;top:25.000%;width:50.000%;height:50.000%" in html
    )
    assert "<b>" not in html and "<img" not in plain._repr_html_()
    assert shown == plain and json.dumps(asdict(shown)) == json.dumps(asdict(plain))
    assert repr(shown) == "Caption('<b>a box</b>', confidence=0.81, regions=1)"
    boxes = {"box": [8, 6, 16, 12], "before_box": [8, 6, 16, 12]}
    assert shown.to_dict()["regions"] == [{"kind": "altered", **boxes, "score": 0.9}]


def test_a_large_dataset_has_a_short_display_even_without_its_images():
    pairs = [Pair(str(n), Path("gone"), Image.new("L", (1, 1)), ("x" * 999,)) for n in range(999)]
    dataset = diffjax.Dataset("mine", {"train": pairs, "test": []})
    assert repr(dataset) == "Dataset('mine', train=999, test=0)" and len(repr(pairs[0])) < 120
    assert dataset._repr_html_().count("cannot be shown") == 3
    assert dataset.to_dict()["splits"]["train"][0]["before"] == "gone"
