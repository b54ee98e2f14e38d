import gzip

import pytest

from diffjax.errors import DataError
from diffjax.files import text
from diffjax.files.text import read_text

TEXT = "first line\nthe „groß“ café’s door\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings_and_line_ends(tmp_path, encoding, line_end):
    (tmp_path / "f").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "f") == TEXT


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a\nмашина уехала".encode("cp1251"), "line 2, column 1.*save the file as UTF-8"),
        ("a\n車がなくなった".encode("shift_jis"), "line 2"),
        ("café\n".encode() + "café".encode("cp1252"), "line 2, column 4"),
        (b"PK\x03\x04....", "workbook"),
        (gzip.compress(b"text" * 99, mtime=0)[:-9], "damaged gzip"),
        (b"some text and then\0", "binary data"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, content, words):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(DataError, match=words):
        read_text(tmp_path / "f")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_also_holds_after_unzipping(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 2**20)
    (tmp_path / "f").write_bytes(pack(b"a" * (2**20 + 1)))
    with pytest.raises(DataError, match="limit of 1 MiB"):
        read_text(tmp_path / "f")
