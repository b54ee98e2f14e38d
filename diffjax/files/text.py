"""Text files in the encodings and line ends that editors and spreadsheets produce."""

import gzip
import logging
import re
import zlib
from pathlib import Path

from diffjax.errors import DataError, SettingsError

MAX_FILE_BYTES = 512 * 2**20
MAX_LINES = 5_000_000  # each costs far more memory than its bytes
# A table is mostly paths, among which the detector would overlook a few words in another script.
_INSIDE_LONG_ASCII = re.compile(rb"(?<=[\s -~]{8})[\s -~]+(?=[\s -~]{8})")


def read_text(path: Path, encoding: str = "") -> str:
    """The text of a file, which may be gzipped, with every line end as a line feed."""
    content = _read_bytes(Path(path))
    name = encoding or detected_encoding(content)
    remedy = "save the file as UTF-8, or name its encoding with --encoding"
    try:
        text = content.decode(name)
    except LookupError:
        raise SettingsError(f"--encoding={name} is unknown; try utf-8 or cp1252") from None
    except UnicodeDecodeError as error:
        text = content[: error.start].decode(name, "replace") + "\0"  # reported just below
    # Python's csv module writes CR CR LF on Windows when a file is opened without newline="".
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if (end := text.find("\0")) >= 0:
        line, column = text.count("\n", 0, end) + 1, end - text.rfind("\n", 0, end)
        raise DataError(f"{path}, line {line}, column {column}: binary data, not {name}; {remedy}")
    if not encoding and _is_code_page(name, content):
        warning = "%s was read as %s; if its letters come out wrong, %s"
        logging.getLogger(__name__).warning(warning, path, name, remedy)
    return text.lstrip("\ufeff").rstrip("\x1a")


def split_lines(text: str, path: Path) -> list[str]:
    if text.count("\n") > MAX_LINES:
        raise DataError(f"{path} is over the limit of {MAX_LINES:,} lines; split it")
    return text.split("\n")


def detected_encoding(content: bytes) -> str:
    import chardet

    words, era = _INSIDE_LONG_ASCII.sub(b"", content), chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(words, encoding_era=era, max_bytes=len(words) + 1, prefer_superset=True)
    return found["encoding"] or "utf-8"  # None for binary data, which decoding then reports


def code_page_of(path: Path) -> str:
    """Such as "Windows-1251", which is a guess. Empty for Unicode and ASCII."""
    name = detected_encoding(content := _read_bytes(path))
    return name if _is_code_page(name, content) else ""


def _is_code_page(encoding: str, content: bytes) -> bool:
    return not (content.isascii() or encoding.lower().startswith("utf"))


def check_size(size: int, path: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB; split it")


def _read_bytes(path: Path) -> bytes:
    content = bytearray()
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            while block := stream.read(2**20):
                content += block
                check_size(len(content), path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is a damaged gzip file ({error}); get it again") from None
    except OSError as error:
        raise DataError(f"{path}: {str(error.strerror).lower()}; check the path") from None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"{path} is an old, locked or damaged workbook; save it as .xlsx or CSV")
    return bytes(content)
