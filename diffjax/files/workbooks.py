"""The cells of an .xlsx workbook, as the text that CSV would hold."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from diffjax.errors import DataError
from diffjax.files.text import check_size


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet. A formula gives the value that was saved with it."""
    try:
        import openpyxl

        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            check_size(sum(part.file_size for part in zipfile.ZipFile(file).infolist()), path)
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size
                rows = (list(map(_shown, row)) for row in sheet.iter_rows())
                sheets[sheet.title] = list(rows) if sheet.sheet_state == "visible" else []
            return sheets
    except Exception as error:  # openpyxl lets through whatever its ZIP and XML parsers raise
        raise DataError(f"{path} cannot be read as an .xlsx workbook: {error}") from None


def _shown(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):  # a workbook spells a carriage return _x000D_
        return re.sub(r"\r\n?", "\n", unescape(value)).strip()
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).removesuffix(" 00:00:00")
