import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.datasets.pairs import read_pairs, read_uncaptioned
from diffjax.errors import DataError

HEADER = "before,after,caption,split,id\n"


def write(folder, text, name="pairs.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_rows_with_the_same_images_are_one_pair(tmp_path):
    rows = "my pics\\a.png,b.png,箱が動いた,Train,7\n./my pics/a.png,b.png, it  moved ,,\n"
    splits = read_pairs(write(tmp_path, HEADER + rows + "c,d,x,DEV,\ne,f,y,testing,\n")).splits
    (pair,) = splits["train"]
    assert (pair.id, pair.captions) == ("7", ("箱が動いた", "it moved"))
    assert (pair.before, pair.after) == (tmp_path / "my pics/a.png", tmp_path / "b.png")
    assert [splits[split][0].id for split in ("val", "test")] == ["c|d", "e|f"]


@pytest.mark.parametrize(
    "text",
    [
        "before,after,caption1,caption2,caption3\na,b,one,two,\n",
        "before,after,captions\na,b,\"['one', 'two']\"\n",
        '[{"Before": "a", "after_image": "b", "captions": ["one", "two"], "id": null}]',
    ],
)
def test_several_captions_in_a_row(tmp_path, text):
    assert read_pairs(write(tmp_path, text)).splits["train"][0].captions == ("one", "two")


def test_names_written_on_a_system_that_ignores_case_are_found(tmp_path):
    (tmp_path / "Pics").mkdir()
    (tmp_path / "Pics" / "A.JPG").touch()
    (pair,) = read_uncaptioned(write(tmp_path, "before,after\npics/a.jpg,pics/b.jpg\n"))
    assert pair.before.samefile(tmp_path / "Pics" / "A.JPG")


def test_uncaptioned_pairs_keep_the_order_of_the_file(tmp_path):
    pairs = read_uncaptioned(write(tmp_path, "before,after,split\nz,y,later\na,b,\n"))
    assert [(pair.id, pair.captions) for pair in pairs] == [("z|y", ()), ("a|b", ())]


def test_all_bad_rows_are_reported_together(tmp_path):
    rows = {
        "a,b,fine,train,1": "there is no image",
        ",b,x,train,": "the before image is empty",
        "c,d,x,holdout,": "the split 'holdout' is unknown",
        "a,b,x,test,1": "this pair is in test here, but in train at line 2",
        "e,f,x,val,1": "the id '1' belongs to other images",
        "g,h,x,,": "the split is empty",
        f"i,j,{'x' * 10_001},val,": "the caption has 10,001 characters",
        "k,l,x, y,val,2": "6 cells",
        "https://example.org/a.png,m,x,val,": "'https://example.org/a.png' is an address",
    }
    with pytest.raises(DataError) as error:
        read_pairs(write(tmp_path, HEADER + "\n".join(rows)))
    for line, words in enumerate(rows.values(), start=2):
        assert f"line {line}: {words}" in str(error.value)


def test_a_quotation_that_swallows_the_next_row_is_noticed(tmp_path):
    text = 'before,after,caption\na.png,b.png,"open\nc.png,d.png,it grew by 5"\n'
    with pytest.raises(DataError, match="line 2: the caption runs on"):
        read_pairs(write(tmp_path, text))


def test_an_empty_caption_is_a_warning(tmp_path):
    (warning,) = read_pairs(write(tmp_path, HEADER + "a,b,x\nc,d, \n")).warnings
    assert "line 3: the caption is empty" in warning


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
ROWS = st.fixed_dictionaries(
    dict.fromkeys(["before", "after", "caption"], VALUES), optional={"id": VALUES, "split": VALUES}
)


@given(
    st.binary()
    | st.binary().map(HEADER.encode().__add__)
    | st.text(",\"\n\r\\/.~a['").map(lambda text: (HEADER + text).encode())
    | st.lists(ROWS, max_size=4).map(lambda rows: json.dumps(rows).encode()),
    st.sampled_from(["any.csv", "any.json", "any.jsonl"]),
)
def test_any_bytes_give_pairs_or_a_clear_error(tmp_path_factory, content, name):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content)
    try:
        assert any(read_pairs(path).splits.values())
    except DataError as error:
        assert str(error).encode().startswith(bytes(path))
