"""The tables that staff edit in a spreadsheet, and the CSV files that they open in one."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness_lab.errors import InvalidInputError
from harness_lab.tables import HeaderNotFoundError, Table, read_table

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read a CSV file as UTF-8
_FORMULA_PREFIX = r"\s*[=+\-@]|[\t\r]"


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return f"'{cell}" if re.match(_FORMULA_PREFIX, cell) else cell


def unescape_formula(cell: str) -> str:
    return re.sub(f"^'(?={_FORMULA_PREFIX})", "", cell)


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    csv.writer(output := io.StringIO()).writerows(rows)
    return BYTE_ORDER_MARK + output.getvalue()


def read_table_with_any_column(path: Path, column_names: Sequence[str]) -> Table:
    """Read the table whose header has one of the lower-case `column_names`."""
    if not path.is_file():
        raise InvalidInputError(f"There is no {path}; restore it, or give another file.")
    for name in column_names[:-1]:
        try:
            return read_table(path, [name], pad_short_rows=True)
        except HeaderNotFoundError:
            continue
    return read_table(path, column_names[-1:], pad_short_rows=True)


def read_records(
    path: Path, key_columns: Sequence[str], value_columns: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number, and its cells by column name.

    Args:
        path: A CSV file or a workbook.
        key_columns: The header must have one of these.
        value_columns: The header must have all of these.
    """
    table = read_table_with_any_column(path, key_columns[::-1])
    present = {name.casefold() for name in table.column_names}
    if missing := [name for name in value_columns if name not in present]:
        raise InvalidInputError(
            f'{path.name}, line {table.header.line}: add a column named "{missing[0]}".'
        )
    for line, record in table.iter_records():
        cells = {name: unescape_formula(cell) for name, cell in record.items()}
        yield line, cells
