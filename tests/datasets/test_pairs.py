import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.datasets.pairs import read_pairs, read_uncaptioned
from diffjax.datasets.references import captioned_part
from diffjax.errors import DataError, SettingsError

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


def test_rows_that_wait_for_a_caption_are_left_out_and_counted(tmp_path):
    rows = [f"a{n},b{n},{'it moved' * (n < 4)},,{n}" for n in range(200)] + ["a0,b0,,,0"]
    whole = read_pairs(write(tmp_path, HEADER + "\n".join(rows)))
    part = captioned_part(whole, 0)
    assert [pair.captions for pair in part.pairs] == [("it moved",)] * 4
    assert all(part.splits.values())
    (warning,) = [warning for warning in part.warnings if "caption" in warning]
    assert warning.startswith("196 of 200 pairs have no caption")


@pytest.mark.parametrize("text", ["changed\na,b,1\nc,d,0", "caption,changed\na,b,,1\nc,d,,0"])
def test_changed_alone_labels_the_pairs(tmp_path, text):
    pairs = captioned_part(read_pairs(write(tmp_path, f"before,after,{text}")), 0).pairs
    assert [(p.captions, p.change.type) for p in pairs] == [((), "change"), ((), "no_change")]
    with pytest.raises(DataError, match="no column 'caption' among"):
        read_pairs(write(tmp_path, "before,after,changed\na,b,the roof\nc,d,a door"))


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


def all_pairs(dataset):
    return sorted((pair for part in dataset.splits.values() for pair in part), key=lambda p: p.id)


KITE = "the kite is gone"
CHAT = [{"from": "human", "value": "<image><image>What is new?"}, {"from": "gpt", "value": KITE}]


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"img1": "a", "img2": "b", "sentences": [KITE]}, ""),
        ({"img0": "a", "img1": "b", "sents": [KITE]}, ""),
        ({"input": "a", "output": "b", "instruction": KITE}, ""),
        ({"before_file_name": "a", "after_file_name": "b", "text": KITE}, ""),
        ({"image": ["a", "b"], "conversations": CHAT}, ""),
        ({"images": {"after": "b", "before": "a"}, "caption": KITE}, ""),
        ({"before_img": "a", "after_img": "b", "text": KITE, "input": 1, "prompt": "x y"}, ""),
        (
            {"alt": "a", "neu": "b", "Satz": KITE, "caption": "x"},
            "before:alt,after:neu,caption:satz",
        ),
        ({"after": "a", "before": "b", "caption": KITE}, "before:after, after:before"),
        ({"before": "a", "after": "b", "caption": KITE.split()}, ""),
        ({"before": "a", "after": "b", "caption": [KITE.split()]}, ""),
    ],
)
def test_other_names_and_shapes(tmp_path, row, columns):
    (pair,) = all_pairs(read_pairs(write(tmp_path, json.dumps([row])), columns=columns))
    assert (pair.before.name, pair.after.name, pair.captions) == ("a", "b", (KITE,))


@pytest.mark.parametrize(
    ("text", "columns", "words"),
    [
        ("x,y,caption", "", "no column 'before' or 'after' among 'x', 'y'.*--columns=before:NAME"),
        ("img0,img1,img2,caption", "", "'img1', 'img2' could be 'after'"),
        ("before,after,caption", "split:fold", "no column 'fold'"),
        ("before,after,caption", "picture:x", "--columns has 'picture:x'"),
        ("before,after,caption", "id:x,id:y", "names id twice"),
        ("name,caption\nx.png,y", "", "no folders.*--before_folder"),
        ("before,after,caption\na,b,\"['it's gone']\"", "", "looks like a list"),
    ],
)
def test_columns_in_doubt_are_refused(tmp_path, text, columns, words):
    with pytest.raises((DataError, SettingsError), match=words):
        read_pairs(write(tmp_path, text), columns=columns)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("before,after,caption,caption_1,caption_2\na,b,it moved,it left,it is gone", 3),
        ("before,after,caption,caption.1\na,b,it moved,it left", 2),
        ("before,after,sentence 1,sentence 2\na,b,it moved,it left", 2),
        ("before,after,text,caption_2\na,b,it moved,it left", 2),
        ("before,after,caption\na,b,\"['the box moved'\n 'a box was moved']\"", 2),
        ("before,after,caption\na,b,\"['moved', 'shifted', 'pushed']\"", 3),
        ("before,after,caption\na,b,\"['箱が動いた', '箱がなくなった']\"", 2),
    ],
)
def test_every_caption_of_a_row_is_read(tmp_path, text, count):
    assert len(all_pairs(read_pairs(write(tmp_path, text)))[0].captions) == count


@pytest.mark.parametrize(
    "text",
    [
        "before,after,caption,notes\na,b,the box moved, and the tin fell\nc,d,a van came,checked",
        "before,after,caption,notes\na,b,the box moved, and the tin fell \nc,d,a van came,",
        "before,after,caption,notes\na,b,the box moved,and the tin fell,\nc,d,a van came,",
        "before,after,caption,notes\na,b,the price rose to 1,200\nc,d,a van came",
        "before,after,caption,changed\na,b,the box moved, slightly\nc,d,a van came,1",
        "before,after,caption,caption2\na,b,the box moved, and fell\nc,d,a van came,it came",
        "before, after, caption, notes\na, b, the box moved, and fell\nc, d, a van came",
        "before;after;caption;notes\na;b;the box moved; the tin fell\nc;d;a van came;checked",
    ],
)
def test_a_comma_that_may_cut_a_caption_short_is_refused(tmp_path, text):
    with pytest.raises(DataError, match=r"line 2: the '[,;]' after the caption may belong to it"):
        read_pairs(write(tmp_path, text))


def test_a_caption_column_that_could_be_a_question_is_named(tmp_path):
    row = {"images": ["a", "b"], "instruction": "What is new?", "output": KITE}
    path = write(tmp_path, json.dumps([row]))
    assert "taken from 'instruction'" in read_pairs(path).warnings[0]
    assert all_pairs(read_pairs(path, columns="caption:output"))[0].captions == (KITE,)


@pytest.mark.parametrize(
    ("folders", "header", "options"),
    [
        (("before", "after"), "filename", {}),
        (("A", "B"), "id", {}),
        (("images/train/A", "images/train/B"), "name", {}),
        (
            ("train/x", "y"),
            "n",
            {"before_folder": "{split}/x", "after_folder": "y", "columns": "image:n"},
        ),
    ],
)
@pytest.mark.parametrize("name", ["7.png", "7"])
def test_two_folders_and_a_table_of_names(tmp_path, folders, header, options, name):
    images = [tmp_path / folder / "7.png" for folder in folders]
    for image in images:
        image.parent.mkdir(parents=True)
        image.touch()
    path = write(tmp_path, f"{header},caption,split\n{name},{KITE},train\n")
    for (pair,) in (all_pairs(read_pairs(path, **options)), read_uncaptioned(path, **options)):
        assert [pair.id, pair.before, pair.after] == [name, *images]


def test_a_folder_may_hold_its_pairs_as_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["ID", "Before", "After", "Caption", "Changed"], [7, "a", "b", KITE, True]):
        book.active.append(row)
    book.save(tmp_path / "pairs.xlsx")
    (pair,) = all_pairs(read_pairs(tmp_path))
    assert (pair.id, pair.captions, pair.change.type) == ("7", (KITE,), "change")


def with_changed(folder, *values):
    rows = (f"a{n},b{n},x,{value}" for n, value in enumerate(values))
    return write(folder, "\n".join(["before,after,caption,changed", *rows]))


@pytest.mark.parametrize("values", ["1 0", "1.0 0.0", "TRUE False", "Yes no", "1.00E+00 0"])
def test_changed_as_spreadsheets_write_it(tmp_path, values):
    pairs = all_pairs(read_pairs(with_changed(tmp_path, *values.split(), "")))
    assert [p.change and p.change.type for p in pairs] == ["change", "no_change", None]


def test_a_slip_in_changed_is_an_error_and_free_text_a_warning(tmp_path):
    with pytest.raises(DataError, match="line 4: 'changed' is 'maybe'"):
        read_pairs(with_changed(tmp_path, 1, 0, "maybe"))
    dataset = read_pairs(with_changed(tmp_path, "no", "roof", "no", "the door"))
    assert {pair.change for pair in all_pairs(dataset)} == {None}
    assert "'changed' is not yes or no" in dataset.warnings[0]


def test_a_scene_in_two_of_the_users_splits_is_a_warning(tmp_path):
    path = write(tmp_path, "before,after,caption,split,scene\na,b,x,train,yard\nc,d,x,test,yard")
    dataset = read_pairs(path)
    assert [pair.group for pair in all_pairs(dataset)] == ["yard", "yard"]
    assert "several splits: yard" in dataset.warnings[0]


def test_every_row_to_caption_comes_back(tmp_path):
    pairs = read_uncaptioned(write(tmp_path, "id,before,after\n1,a,b\n'-3,a,b\n1,a,b\n"))
    assert [pair.id for pair in pairs] == ["1", "-3", "1"]
    pairs = read_uncaptioned(write(tmp_path, HEADER + "a,b,x,,1\na,b,y,,1\na,b,z,,2\n"))
    assert [(pair.id, pair.captions) for pair in pairs] == [("1", ("x", "y")), ("2", ("z",))]


def test_a_last_column_without_a_name_is_not_blamed_on_commas(tmp_path):
    dataset = read_pairs(write(tmp_path, "before,after,caption,\na,b,it moved,checked"))
    assert dataset.pairs[0].captions == ("it moved",)
    assert "line 2: a column without a name" in dataset.warnings[0]
    with pytest.raises(DataError, match="quotation marks"):
        read_pairs(write(tmp_path, "before,after,caption,\na,b,it moved, and fell"))


@pytest.mark.parametrize(
    "text",
    [
        "before,after,caption,split\na,b,it moved, train ",
        "before,after,caption,changed\na,b,it moved, 1",
        'before,after,caption,note\na,b,"it moved", ok',
        "before,after,caption,note\na,b,it moved,ok,\nc,d,it fell,,",
        "before,after,caption,note\na,b,it moved,ok\nc,d,it fell",
        "before, after, caption, note\na, b, it moved, ok",
    ],
)
def test_a_cell_after_a_whole_caption_is_not_taken_for_its_end(tmp_path, text):
    dataset = read_pairs(write(tmp_path, text))
    assert dataset.pairs[0].captions == ("it moved",) and not dataset.warnings
