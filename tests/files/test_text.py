import gzip
import sys

import pytest

from diffjax.errors import DataError, SettingsError
from diffjax.files import text
from diffjax.files.text import read_text
from diffjax.runs import RunFolder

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


@pytest.mark.parametrize(
    ("caption", "encoding"),
    [("машина уехала", "cp1251"), ("車がなくなった", "shift_jis"), ("červená krabice", "cp1250")],
)
@pytest.mark.parametrize("others", [0, 40])
def test_code_pages_are_detected_with_a_warning(tmp_path, caplog, caption, encoding, others):
    table = f"before,after,caption\na.png,b.png,{caption}\n"
    table += "".join(f"before/{n}.png,after/{n}.png,\n" for n in range(others))
    (tmp_path / "f").write_bytes(table.encode(encoding))
    assert read_text(tmp_path / "f") == table
    assert "--encoding" in caplog.text


@pytest.mark.parametrize(
    "content", ["a\n" * 200_000 + "café", "\x1b[31mcafé"], ids=["late", "escape"]
)
def test_utf8_is_read_wherever_its_accents_lie(tmp_path, content):
    (tmp_path / "f").write_bytes(content.encode())
    assert read_text(tmp_path / "f") == content


def test_a_named_encoding_wins(tmp_path):
    (tmp_path / "f").write_bytes("café".encode("mac_roman"))
    assert read_text(tmp_path / "f", "mac_roman") == "café"
    with pytest.raises(SettingsError, match="--encoding=klingon is unknown"):
        read_text(tmp_path / "f", "klingon")


def test_a_runs_own_files_need_no_detector(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    (tmp_path / "f.json").write_text('{"word": "café"}', "utf-8")
    assert RunFolder(tmp_path).read_json("f.json") == {"word": "café"}
