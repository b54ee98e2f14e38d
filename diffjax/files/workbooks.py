"""The cells of an .xlsx workbook, as the text that CSV would hold."""

import warnings
import zipfile
from pathlib import Path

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
                rows = (["" if c is None else str(c).strip() for c in row] for row in sheet.values)
                sheets[sheet.title] = list(rows) if sheet.sheet_state == "visible" else []
            return sheets
    except Exception as error:  # openpyxl lets through whatever its ZIP and XML parsers raise
        raise DataError(f"{path} cannot be read as an .xlsx workbook: {error}") from None
