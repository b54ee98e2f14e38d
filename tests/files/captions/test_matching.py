import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.errors import DataError
from diffjax.files.captions.matching import Matched, read_matched

PREDICTIONS = {"7": "a kite, rising", "12": ""}
REFERENCES = {"7": ["a kite", "café"], "12": ["a barn"]}
CLEAN = Matched(["7", "12"], ["a kite, rising", ""], [("a kite", "café"), ("a barn",)], [])
ROWS = [{"image_id": int(k), "id": 0, "caption": t} for k, v in REFERENCES.items() for t in v]


@pytest.fixture
def save(tmp_path):
    def write(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("coco.json", json.dumps({"annotations": ROWS}), "utf-8"),
        ("full.json", json.dumps({"images": [{"id": 7}], "annotations": ROWS}, indent=1), "utf-16"),
        ("list.json", json.dumps(ROWS), "utf-8-sig"),
        ("mapping.json", json.dumps(REFERENCES), "utf-8"),
        ("lines.jsonl", "\r\n".join(map(json.dumps, ROWS)), "utf-8"),
        ("excel.csv", "Refs\r\nID;Reference\r\n7;a kite\r\n7;café\r\n;\r\n12;a barn", "cp1252"),
    ],
)
def test_every_form_of_references(save, name, text, encoding):
    assert read_matched(PREDICTIONS, save(name, text, encoding)) == CLEAN


@pytest.mark.parametrize(
    "predictions",
    [
        {12: "", np.int64(7): "a kite, rising"},
        {"012": [""], "7.0": [{"caption": "a kite, rising"}]},
        [{"image_id": 12.0, "caption": ""}, {"image_id": " 7", "caption": "a kite, rising"}],
    ],
)
def test_ids_match_as_numbers_in_any_order(predictions):
    assert read_matched(predictions, {"annotations": ROWS}) == CLEAN


def test_ids_that_differ_only_in_zeros_stay_apart():
    assert read_matched({"07": "a", "7": "b"}, {"7": "x", "07": "y"}).predictions == ["b", "a"]
    with pytest.raises(DataError, match="missing"):
        read_matched({"007": "a"}, {"7": "x", "07": "y"})


def test_one_table_can_hold_both(save):
    table = save("both.csv", "id,caption,prediction\n1,a kite,a goat\n")
    assert read_matched(table, table) == Matched(["1"], ["a goat"], [("a kite",)], [])


def test_missing_extra_and_repeated_ids_are_named_together(save):
    with pytest.raises(DataError, match=r"(?s)missing.*\(12\).*extra.*\(99\).*7 \(line 2, line 4"):
        read_matched(save("p.csv", "image_id,caption\n7,a\n99,b\n7,c\n"), REFERENCES)


def test_an_exact_repeat_is_named_and_counts_once():
    matched = read_matched(PREDICTIONS | {7: PREDICTIONS["7"]}, REFERENCES)
    assert matched.predictions == CLEAN.predictions and "1 id (7)" in matched.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"annotations": [\n {"image_id": 7, "caption": "a"}x]}', r"r\.json, line 2, column 33"),
        ('[{"image_id": 7, "caption": null}]', "item 1: the caption is None"),
        ('[{"image_id": "", "caption": "a"}]', "item 1: the id is ''"),
        ('[{"image_id": 7}]', "item 1: no column 'reference' among 'image_id'"),
        ('{"annotations": []}', "no captions"),
        (json.dumps({"7": "a" * 10_001}), "10,001 characters"),
    ],
    ids=["stray character", "null", "no id", "no caption", "empty", "long"],
)
def test_faults_name_their_place(save, text, message):
    with pytest.raises(DataError, match=message):
        read_matched(PREDICTIONS, save("r.json", text))


KEYS = st.sampled_from(["annotations", "image_id", "caption", "id", "7"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(VALUES)
def test_any_json_gives_captions_or_a_clear_error(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "any_captions.json"
    path.write_text(json.dumps(value))
    try:
        matched = read_matched(path, path)
    except DataError as error:
        assert path.name in str(error)
    else:
        assert all(isinstance(caption, str) for caption in matched.predictions)
