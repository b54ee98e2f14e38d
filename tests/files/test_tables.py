import csv
import gzip
import io
import subprocess
import sys

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffjax.errors import DataError
from diffjax.files.columns import Header
from diffjax.files.delimited import format_csv
from diffjax.files.problems import Problems
from diffjax.files.tables import iterate_rows

COLUMNS = {"name": ("title",), "text": ()}
ROW = '{"name": "a", "text": "x, y"}'


def read_rows(path, columns):
    problems = Problems(path)
    rows = list(iterate_rows(problems, Header(columns)))
    problems.raise_if_any()
    return rows


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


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


# Every reader trims cells and takes any line end for a line feed.
CELLS = (
    st.text("'=+-@ \t\n\",;|3a") | st.text(st.characters(exclude_categories=["Cs", "Cc", "Cf"]))
).map(str.strip)


@given(st.lists(st.tuples(CELLS.filter(bool), CELLS), max_size=5))
def test_whatever_table_we_write_is_read_back_unchanged(tmp_path_factory, rows):
    read_back = read(tmp_path_factory.getbasetemp(), format_csv(list(COLUMNS), rows))
    assert [tuple(row.values.values()) for row in read_back] == rows


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    table = [["My pairs"], [], [None, "Title", "text"], [None, 7.0, " x, y "], [], [None, "b"]]
    path = workbook(tmp_path, notes=[["name"]], hidden=[list(COLUMNS)], data=table)
    assert [row[:2] for row in read_rows(path, COLUMNS)] == [
        ("row 4", {"name": "7", "text": "x, y"}),
        ("row 6", {"name": "b", "text": ""}),
    ]


def test_no_sheet_of_a_workbook_is_dropped_in_silence(tmp_path):
    table = [list(COLUMNS), ["a", "b"]]
    with pytest.raises(DataError, match="sheets 'train', 'test'"):
        read_rows(workbook(tmp_path, train=table, test=table), COLUMNS)


def test_a_damaged_workbook_is_named(tmp_path):
    path = workbook(tmp_path, data=[list(COLUMNS)])
    for content in (path.read_bytes().replace(b"xl/workbook.xml", b"xl/workbook.bad"), b"PK\3\4"):
        path.write_bytes(content)
        with pytest.raises(DataError, match=r"table\.xlsx .*workbook"):
            read_rows(path, COLUMNS)


def test_a_fault_of_all_rows_is_stated_once(tmp_path):
    with pytest.raises(DataError, match=r"likewise line 2, .* and 179 more") as error:
        read(tmp_path, '{"name": "a", "words": "b"}\n' * 200)
    assert str(error.value).count("no column 'text'") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_small_gzip_of_endless_short_lines_is_refused_within_a_memory_cap(tmp_path):
    (tmp_path / "pairs.csv.gz").write_bytes(gzip.compress(b"a,b\n" * 2**18) * 200)
    script = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2_500_000_000, 2_500_000_000))
from diffjax.datasets.pairs import read_pairs
read_pairs(sys.argv[1])
"""
    command = [sys.executable, "-c", script, tmp_path / "pairs.csv.gz"]
    assert (
        "limit of 5,000,000 lines" in subprocess.run(command, capture_output=True).stderr.decode()
    )


def test_a_workbook_gives_what_the_sheet_shows(tmp_path):
    path = workbook(tmp_path, data=[list(COLUMNS), [7, "one_x000D_\ntwo"], [0.1 + 0.2, "b"]])
    book = openpyxl.load_workbook(path)
    book["data"]["A2"].number_format = "000"
    book.save(path)
    rows = [tuple(row.values.values()) for row in read_rows(path, COLUMNS)]
    assert rows == [("007", "one\ntwo"), ("0.3", "b")]


def test_a_failed_formula_is_no_text(tmp_path):
    rows = [[*COLUMNS, "note"], ["a", "b", "#REF!"], ["c", "#N/A", ""]]
    (tmp_path / "t.csv").write_text(format_csv(rows[0], rows[1:]))
    for path in (workbook(tmp_path, data=rows), tmp_path / "t.csv"):
        with pytest.raises(DataError, match=r", \w+ 3: 'text' holds a spreadsheet's error, #N/A"):
            read_rows(path, COLUMNS)
