import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.errors import DataError
from diffjax.files.tables import format_csv, read_rows

COLUMNS = {"name": ("title",), "text": ()}
ROW = '{"name": "a", "text": "x, y"}'


def read(folder, text, name="table.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return read_rows(folder / name, COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        'name,text\na,"x, y"',
        "name;text\na;x, y\n",
        "name\ttext\na\tx, y\n",
        "sep=;\nname;text\na;x, y\n",
        'My table, 2 columns\n\n Name , TEXT ,,\n\n,,,\na, "x, y" ,,\n\n',
        ',text,Title\n0,"x, y",a\n,text,Title\n',
    ],
)
def test_delimited_forms(tmp_path, text):
    assert [row.values for row in read(tmp_path, text)] == [{"name": "a", "text": "x, y"}]


@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t.txt"])
@pytest.mark.parametrize(
    "text", [f"[{ROW}, {ROW}]", f"{ROW}\n{ROW}\n", f'{{"rows": [{ROW}, {ROW}]}}']
)
def test_json_forms_under_any_name(tmp_path, name, text):
    assert [row.values for row in read(tmp_path, text, name)] == [{"name": "a", "text": "x, y"}] * 2


def test_places_count_the_lines_of_the_file(tmp_path):
    rows = read(tmp_path, 'name\ttext\n\na\t"two\nlines"\nb\t"Big" box\nc\n')
    assert [(row.place, row.values["text"]) for row in rows] == [
        ("line 3", "two\nlines"),
        ("line 5", '"Big" box'),
        ("line 6", ""),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,words\na,b", "line 1: no column 'text' among 'name', 'words'"),
        ("name,text,Text\na,b,c", "could be 'text'"),
        ('name,text\na,x, y\nb,"open\nc,fine', "(?s)line 2: 3 cells.*line 3: a quotation mark"),
        (f"[{ROW}, 7]", "item 2: 7 is not an object"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, text, words):
    with pytest.raises(DataError, match=words):
        read(tmp_path, text)


@given(st.text(',;"\t\n|ab é', min_size=1), st.sampled_from(",;\t"))
def test_whatever_a_spreadsheet_writes_is_read_back(tmp_path_factory, cell, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([COLUMNS, ["a", cell]])
    (row,) = read(tmp_path_factory.getbasetemp(), text.getvalue())
    assert row.values == {"name": "a", "text": cell.strip()}


def test_written_text_is_never_a_formula():
    text = format_csv(["a", "b"], [["=1+1", -2], [" @x", "one\rtwo"]])
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows == [["a", "b"], ["'=1+1", "-2"], ["' @x", "one\rtwo"]]
