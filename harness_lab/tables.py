"""The table reader: delimited text and Excel workbooks, as spreadsheets save them.

    table = read_table(path, required_columns=["student", "points"], pad_short_rows=True)
    for line, record in table.iter_records():
        record["points"]  # text; `numerals.parse_number` converts it

Cells are separated by tabs, bars, semicolons or commas. A byte order mark, a `sep=` line, title
rows, blank rows, a repeated header and any line ending are accepted. Cells remain text. Ragged or
ambiguous input raises `InvalidInputError` with the line number and a remedy.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness_lab.errors import InvalidInputError
from harness_lab.files import read_utf8
from harness_lab.numerals import NUMBER_PATTERN
from harness_lab.workbooks import read_sheets

DELIMITERS = "\t|;,"  # in order of precedence: a comma is the likeliest to be part of a cell
MAX_TITLE_ROWS = 20
SAMPLE_ROW_COUNT = 50
TOTAL_LABEL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|[合總总][計计])[:：]?")
UTF8_REMEDY = 'save it again as UTF-8 (in Excel, "CSV UTF-8")'


class HeaderNotFoundError(InvalidInputError):
    """The input is empty, or none of its first rows has the required column names."""


class Row(NamedTuple):
    line: int  # the 1-based line, or worksheet row, on which the row starts
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A rectangular table of text. Cells are as typed, and may be assigned before `format_csv`.

    Attributes:
        header: The row of column names, without empty cells at its end.
        rows: The non-blank rows below it, each with one cell per column.
        title_rows: The non-blank rows above it.
        delimiter: The cell separator. A comma for a workbook and for a single column.
    """

    header: Row
    rows: list[Row]
    title_rows: list[Row]
    delimiter: str

    @property
    def column_names(self) -> list[str]:
        return [cell.strip() for cell in self.header.cells]

    def iter_records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield each row's line number, and its stripped cells by case-folded column name.

        Unnamed columns are omitted. Two columns with the same name raise `InvalidInputError`.
        """
        names = _fold_cells(self.header)
        reject_duplicate_columns(names, self.header.line)
        for line, cells in self.rows:
            yield (
                line,
                {name: cell.strip() for name, cell in zip(names, cells, strict=True) if name},
            )

    def format_csv(self) -> str:
        """Return the title rows, header and rows as delimited text, with no byte order mark."""
        writer = csv.writer(output := io.StringIO(), delimiter=self.delimiter)
        writer.writerows(row.cells for row in (*self.title_rows, self.header, *self.rows))
        return output.getvalue()


def read_table(
    path: Path, required_columns: Collection[str] = (), *, pad_short_rows: bool = False
) -> Table:
    """Read an .xlsx workbook, or a UTF-8 text file with any other suffix.

    The other parameters are those of `parse_table`. Error messages begin with the file name.
    """
    content = (
        path.read_bytes()
        if path.suffix.lower() == ".xlsx"
        else read_utf8(path, path.name, UTF8_REMEDY)
    )
    try:
        return parse_table(content, required_columns, pad_short_rows=pad_short_rows)
    except InvalidInputError as error:
        raise type(error)(f"{path.name}, {error}") from error


def parse_table(
    content: str | bytes, required_columns: Collection[str] = (), *, pad_short_rows: bool = False
) -> Table:
    """Parse one table.

    Args:
        content: Delimited text, or the bytes of an .xlsx workbook.
        required_columns: Lower-case names that identify the header row and the worksheet. If
            empty, the header is the first row that is not a title.
        pad_short_rows: Whether a row may omit cells at its end. If false, such a row is an error.
    """
    if isinstance(content, bytes):
        return _parse_workbook(content, required_columns)
    if "\0" in content:
        raise InvalidInputError(f"line 1: this is not UTF-8 text; {UTF8_REMEDY}.")
    text = content.removeprefix("\ufeff")
    if declaration := re.match(r'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):
        delimiter, text = declaration[1], text[declaration.end() :]
    else:
        delimiter = _select_delimiter(text, required_columns)
    rows = list(_iter_rows(text, delimiter or "\0"))
    return _build_table(rows, delimiter or ",", required_columns, pad_short_rows)


def detect_delimiter(text: str) -> str | None:
    """Return the delimiter that splits the first five lines into equally many cells, if any."""
    sample = "\n".join(line[:9999] for line in text.lstrip()[:100_000].splitlines()[:5])
    for delimiter in DELIMITERS:
        widths = [len(row.cells) for row in _sample_rows(sample, delimiter)]
        if len(widths) > 1 and min(widths) == max(widths) > 1:
            return delimiter
    return None


def reject_duplicate_columns(names: Iterable[str], line: int) -> None:
    """Raise `InvalidInputError` if a non-empty name occurs twice in the header on `line`."""
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InvalidInputError(f'line {line}: two columns are named "{name}"; rename one.')
        seen.add(name)


def _iter_rows(text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """Yield the non-blank rows. A Markdown table loses its outer bars and its alignment row."""
    is_markdown = delimiter == "|" and bool(re.search(r"(?m)^[ |:]*-[-: ]*\|[-:| ]*\r?$", text))
    if is_markdown:
        text = re.sub(r"(?m)^[ |:]*-[-:| ]*(?=\r?$)|^ *\||(?<!\\)\| *(?=\r?$)", "", text)
    reader = csv.reader(
        io.StringIO(text.replace("\\|", "\0|") if is_markdown else text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if is_markdown else csv.QUOTE_MINIMAL,
        escapechar="\0" if is_markdown else None,
        skipinitialspace=bool(re.search(f'{re.escape(delimiter)} +"', text)),
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInputError(
            f"line {line}: {error}; look for a double quote that is not closed or not doubled."
        ) from error


def _sample_rows(text: str, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(InvalidInputError):  # reported by the full parse, if this delimiter is selected
        rows.extend(islice(_iter_rows(text[:500_000], delimiter, strict=False), SAMPLE_ROW_COUNT))
    return rows


def _select_delimiter(text: str, required_columns: Collection[str]) -> str:
    """Return the delimiter with which the most rows are as wide as the header.

    Returns "" if the one required column is the only column, so that its commas are text.
    """
    row_counts = {}
    for delimiter in DELIMITERS:
        rows = _sample_rows(text, delimiter)
        index = _find_header(rows, required_columns)
        if index is not None and (width := len(rows[index].cells)) > 1:
            row_counts[delimiter] = sum(len(row.cells) == width for row in rows[index:])
    return max(row_counts, key=row_counts.__getitem__, default="" if required_columns else ",")


def _find_header(rows: list[Row], required_columns: Collection[str]) -> int | None:
    candidates = rows[: MAX_TITLE_ROWS + 1]
    if required_columns:
        matches = (set(required_columns) <= set(_fold_cells(row)) for row in candidates)
        return next((index for index, is_match in enumerate(matches) if is_match), None)
    for index in range(len(candidates) - 1, 0, -1):
        if _is_header_below_titles(rows, index):
            return index
    return 0 if rows else None


def _is_header_below_titles(rows: list[Row], index: int) -> bool:
    """Return whether `rows[index]` is a header and all rows above it are titles or comments."""
    header, body = rows[index], rows[index + 1 : index + SAMPLE_ROW_COUNT]
    names = [name for name in _fold_cells(header) if name]
    has_numeric_name = any(map(NUMBER_PATTERN.fullmatch, names))
    labels_numbers = not has_numeric_name and any(
        NUMBER_PATTERN.fullmatch(cell) for row in body[:1] for cell in _fold_cells(row)
    )
    titles = [row for row in rows[:index] if not row.cells[0].startswith("# ")]
    if not titles:
        is_comment = header.cells[0].startswith("# ")
        return not is_comment and (labels_numbers or len(rows[0].cells) != len(header.cells))
    title_width = max(sum(map(bool, _fold_cells(row))) for row in titles)
    if not body or len(names) <= title_width or NUMBER_PATTERN.fullmatch(names[0]):
        return False
    follows_blank_row = header.line > rows[index - 1].line + 1
    if title_width > 1:
        return follows_blank_row and not has_numeric_name
    is_padded = len(titles[-1].cells) == len(header.cells) and _count_cells(titles[-1]) == 1
    return follows_blank_row or is_padded or labels_numbers


def _build_table(
    rows: list[Row], delimiter: str, required_columns: Collection[str], pad_short_rows: bool
) -> Table:
    if (index := _find_header(rows, required_columns)) is None:
        expected = " and ".join(f'"{name}"' for name in required_columns) or "of the columns"
        raise HeaderNotFoundError(f"line 1: no header found; add a row with the names {expected}.")
    width = _count_cells(rows[index])
    header = Row(rows[index].line, rows[index].cells[:width])
    names = _fold_cells(header)
    reject_duplicate_columns((name for name in names if name in required_columns), header.line)
    body = []
    for row in rows[index + 1 :]:
        if len(row.cells) != width:
            row = _resize_row(row, width, delimiter, pad_short_rows)
        is_repeated_header = width > 1 and row.cells[-1].strip().casefold() == names[-1]
        if not (is_repeated_header and _fold_cells(row) == names):
            body.append(row)
    return Table(header, body, rows[:index], delimiter)


def _resize_row(row: Row, width: int, delimiter: str, pad_short_rows: bool) -> Row:
    if _count_cells(row) > width:
        remedy = f"put double quotes around text that contains {delimiter!r}, or name every column"
    elif len(row.cells) < width and not pad_short_rows:
        remedy = "add the missing cells, or delete the line"
    else:
        return Row(row.line, (row.cells + [""] * width)[:width])
    raise InvalidInputError(
        f"line {row.line}: {delimiter.join(row.cells)[:80]!r} has {_count_cells(row)} cells, "
        f"but the header has {width}; {remedy}."
    )


def _parse_workbook(content: bytes, required_columns: Collection[str]) -> Table:
    sheets = {}
    for name, grid in read_sheets(content).items():
        width = max(map(len, grid), default=0)
        rows = [
            Row(line, cells + [""] * (width - len(cells)))
            for line, cells in enumerate(grid, 1)
            if "".join(cells).strip()
        ]
        if _find_header(rows, required_columns) is not None:
            sheets[name] = rows
    if len(sheets) > 1:
        raise InvalidInputError(
            f"the sheets {', '.join(map(repr, sheets))} each have a table; hide all but one."
        )
    return _build_table(next(iter(sheets.values()), []), ",", required_columns, True)


def _fold_cells(row: Row) -> list[str]:
    return [cell.lstrip("\ufeff").strip().casefold() for cell in row.cells]


def _count_cells(row: Row) -> int:
    """Return the number of cells up to the last one that is not empty."""
    return max(index for index, cell in enumerate(row.cells, 1) if cell.strip())
