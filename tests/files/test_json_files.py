import gzip

import pytest

from diffjax.errors import DataError
from diffjax.files.json_files import read_json, read_json_lines


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": [1,\n  2]x}', "f.json, line 2, column 5: not valid JSON"),
        ('{"a": {"b": 1},\n"b": [1],\n "b": [2]}', "line 3, column 2: the key 'b' occurs twice"),
        ("[" * 101 + "]" * 101, "column 101: nested deeper than the limit of 100"),
        ("[" * 100_000, "nested deeper"),
        ("9" * 5000, "number is too long"),
        ("<!DOCTYPE html>", "web page"),
        (" ", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_place(tmp_path, text, words):
    (tmp_path / "f.json").write_text(text)
    with pytest.raises(DataError, match=words):
        read_json(tmp_path / "f.json")


def test_gzipped_lines_keep_their_numbers(tmp_path):
    (tmp_path / "f.gz").write_bytes(gzip.compress('1\n\n"a\u2028b"\n'.encode()))
    assert read_json_lines(tmp_path / "f.gz") == [(1, 1), (3, "a\u2028b")]


def test_all_bad_lines_are_reported(tmp_path):
    (tmp_path / "f").write_text("{\n1\n[1,,]\n")
    with pytest.raises(DataError, match=r"(?s)line 1, column 2.*line 3, column 4"):
        read_json_lines(tmp_path / "f")
