"""The cells of an .xlsx workbook as text, for `tables.py`."""

import io
import re
import warnings
import zipfile
from contextlib import closing
from datetime import datetime
from typing import Any

from harness_lab.errors import InvalidInputError

MAX_UNCOMPRESSED_BYTES = 200_000_000


def read_sheets(content: bytes) -> dict[str, list[list[str]]]:
    """Return the rows of each visible worksheet, by its name. A formula gives its saved result."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
        if byte_count > MAX_UNCOMPRESSED_BYTES:
            raise InvalidInputError(
                f"the workbook expands to over {MAX_UNCOMPRESSED_BYTES // 10**6} MB; split it."
            )
        sheets = _load_cells(content, data_only=True)
        _reject_uncomputed_formulas(content, sheets)
    except InvalidInputError:
        raise
    except Exception as error:  # openpyxl passes on the errors of its ZIP and XML parsers
        raise InvalidInputError(
            f"this is not a readable workbook ({error}); save it again as .xlsx, with no password."
        ) from error
    return {name: [list(map(_format_cell, row)) for row in rows] for name, rows in sheets.items()}


def _load_cells(content: bytes, data_only: bool) -> dict[str, list[Any]]:
    import openpyxl  # imported on demand: it is slow to load

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about unread styles
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
        with closing(workbook):
            sheets: list[Any] = [s for s in workbook.worksheets if s.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # some exporters declare a range that omits rows
            return {sheet.title: list(sheet.iter_rows()) for sheet in sheets}


def _reject_uncomputed_formulas(content: bytes, sheets: dict[str, list[Any]]) -> None:
    """A formula that a script wrote has no saved result, and would be read as an empty cell."""
    empty_cells = [
        (name, cell)
        for name, rows in sheets.items()
        for row in rows
        for cell in row
        if cell.value is None and cell.data_type == "n" and hasattr(cell, "row")
    ]
    formulas = _load_cells(content, data_only=False) if empty_cells else {}
    for name, cell in empty_cells:
        if formulas[name][cell.row - 1][cell.column - 1].data_type == "f":
            raise InvalidInputError(
                f"line {cell.row}: the formula in {cell.coordinate} has no saved result; "
                "open the workbook in a spreadsheet program and save it."
            )


def _format_cell(cell: Any) -> str:
    """Return the unrounded value, with its percent sign or zero padding. Dates are ISO 8601."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    if cell.number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    text = str(value) if isinstance(value, int) else f"{value:.15g}"  # Excel's precision
    if re.fullmatch("0+", cell.number_format):
        return text.zfill(len(cell.number_format))
    if re.fullmatch(r"0\.0+", cell.number_format):
        padded = f"{value:.{len(cell.number_format) - 2}f}"
        return padded if float(padded) == value else text
    return text
