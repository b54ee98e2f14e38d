"""A table reads back the same in every form, and any other bytes give a result or an error."""

import contextlib
import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import feather, ipc, parquet

from diffjax.datasets.pairs import read_pairs
from diffjax.errors import DiffjaxError
from diffjax.files.captions.matching import read_matched


def delimited(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in (rows[0], *(row.values() for row in rows)):
        book.active.append([str(cell) if isinstance(cell, list) else cell for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def arrow_stream(table, file):
    with ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table)


def columnar(write):
    def content(rows):
        write(pa.Table.from_pylist(rows), file := io.BytesIO())
        return file.getvalue()

    return content


FORMS = {
    "t.csv": lambda rows: delimited(rows).encode(),
    "excel.csv": lambda rows: delimited(rows, delimiter=";").encode("utf-8-sig"),
    "t.tsv": lambda rows: delimited(rows, delimiter="\t").encode("utf-16"),
    "t.csv.gz": lambda rows: gzip.compress(delimited(rows, quoting=csv.QUOTE_ALL).encode()),
    "t.json": lambda rows: json.dumps(rows, indent=1).encode(),
    "t.jsonl": lambda rows: "\r\n".join(map(json.dumps, rows)).encode(),
    "t.xlsx": workbook,
    "t.parquet": columnar(parquet.write_table),
    "t.feather": columnar(feather.write_feather),
    "t.arrow": columnar(arrow_stream),
}
NAMES = st.sampled_from(list(FORMS))
WORDS = st.text("abé箱,;|'\"\\[]{}():.#%1", min_size=1, max_size=5)
CAPTIONS = st.lists(WORDS, min_size=1, max_size=3).map(lambda words: " ".join(["it", *words]))
PAIRS = st.lists(
    st.tuples(st.lists(CAPTIONS, min_size=1, max_size=3), st.booleans()), min_size=1, max_size=4
)


def rows_of(pairs, as_lists):
    return [
        {
            "id": n,
            "before": f"{n} a.png",
            "after": f"{n},b.png",
            "caption": cell,
            "changed": changed,
        }
        for n, (captions, changed) in enumerate(pairs)
        for cell in ([captions] if as_lists else captions)
    ]


def saved(tmp_path_factory, name, content):
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content)
    return path


@given(PAIRS, st.booleans(), NAMES)
def test_every_form_reads_back_the_same(tmp_path_factory, pairs, as_lists, name):
    path = saved(tmp_path_factory, name, FORMS[name](rows_of(pairs, as_lists)))
    read = sorted(read_pairs(path).pairs, key=lambda pair: pair.id)
    assert [(list(pair.captions), pair.change.type == "change") for pair in read] == pairs
    assert [pair.after.name for pair in read] == [f"{n},b.png" for n in range(len(pairs))]
    matched = read_matched(dict.fromkeys(range(len(pairs)), "x"), path)
    assert matched.references == [pair.captions for pair in read]


def read_in_every_way(path):
    for read in (
        lambda: read_pairs(path),
        lambda: read_pairs(path, facts="kind"),
        lambda: read_matched(path, path),
        lambda: read_matched({0: "x"}, path, by_order=True, only_predicted=True),
    ):
        with contextlib.suppress(DiffjaxError):
            assert read()


CLEAN = rows_of([(["it moved", "it left"], True), (["no change"], False)], as_lists=True)
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 3), st.binary(max_size=3)))


@given(NAMES, EDITS)
def test_a_damaged_table_gives_a_result_or_a_clear_error(tmp_path_factory, name, edits):
    content = bytearray(FORMS[name](CLEAN))
    for place, length, new in edits:
        start = place % (len(content) + 1)
        content[start : start + length] = new
    read_in_every_way(saved(tmp_path_factory, name, content))


COLUMNS = "id before after images caption messages prediction response label question changed "
COLUMNS = (COLUMNS + "split group mask kind").split()
KEYS = st.sampled_from(["text", "tokens", "role", "content", "path", "bytes", "before", "after"])
TEXTS = st.sampled_from(["", "a b", "user", "assistant", "train", "</think>", "\0", "\ud800"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner) | inner.map(repr),
    max_leaves=6,
)


@given(st.lists(st.dictionaries(st.sampled_from(COLUMNS), VALUES, max_size=3), max_size=3))
def test_any_cells_give_a_result_or_a_clear_error(tmp_path_factory, rows):
    for usual in (CLEAN[0], {}):
        content = json.dumps([usual | row for row in rows]).encode()
        read_in_every_way(saved(tmp_path_factory, "any.json", content))
