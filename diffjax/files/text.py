"""Text files in the encodings and line ends that editors and spreadsheets produce."""

import codecs
import gzip
import logging
import re
import zlib
from pathlib import Path

from diffjax.errors import DataError

MAX_FILE_BYTES = 512 * 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Almost any bytes decode as Windows-1252. UTF-8's accents and quotes, or a long run of high
# bytes (Cyrillic, Greek or East Asian code pages), show that the result would be garbage.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\x80-\xff]{5}")


def read_text(path: Path) -> str:
    """The text of a file, which may be gzipped, with every line end as a line feed."""
    path = Path(path)
    text = _decode(_read_bytes(path), path)
    text = _unix_line_ends(text).lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        place = place_of(text, text.index("\0"))
        raise DataError(f"{path}, {place}: this is binary data, not text; save the file as UTF-8")
    return text


def place_of(text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"


def _unix_line_ends(text: str) -> str:
    # Python's csv module writes CR CR LF on Windows when a file is opened without newline="".
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path) -> bytes:
    too_large = DataError(
        f"{path} holds more than the limit of {MAX_FILE_BYTES // 2**20} MiB of text; "
        "check that it is the right file, or split it"
    )
    try:
        if path.is_dir():
            raise DataError(f"{path} is a folder; name a file in it")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        content = bytearray()
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            while block := stream.read(2**20):
                content += block
                if len(content) > MAX_FILE_BYTES:
                    raise too_large
        return bytes(content)
    except FileNotFoundError:
        raise DataError(f"{path}: no such file; check the path") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is a damaged gzip file ({error}); get it again") from None
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}); check the path") from None


def _marked_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = content[0:4096:2].count(0), content[1:4096:2].count(0)
    if max(even, odd) > 4 * min(even, odd) + min(len(content), 4096) // 16:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode(content: bytes, path: Path) -> str:
    if content.startswith(_WORKBOOKS):
        raise DataError(f"{path} is a workbook or an archive; save it as CSV UTF-8, or unpack it")
    marked = _marked_encoding(content)
    encoding = marked or "utf-8"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        good = _unix_line_ends(content[: error.start].decode(encoding, "replace"))
        place = place_of(good, len(good))
    if not marked and b"\0" not in content and not _NOT_WESTERN.search(content):
        try:
            text = content.decode("cp1252")
        except UnicodeDecodeError:
            pass
        else:
            logging.getLogger(__name__).warning(
                "%s is not UTF-8 (%s), so it was read as Windows-1252; "
                "if its accents come out wrong, save it as UTF-8",
                path,
                place,
            )
            return text
    raise DataError(
        f"{path}, {place}: this is not {encoding.upper()} text, and its encoding cannot be told; "
        "save the file as UTF-8"
    )
