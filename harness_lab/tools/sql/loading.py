"""Loading one data file into DuckDB. A large file becomes a view, so that memory stays bounded."""

import csv
import glob
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import isclose
from pathlib import Path
from typing import get_args

from duckdb import DuckDBPyConnection

from harness_lab.files import read_utf8
from harness_lab.numerals import DecimalMark, parse_number
from harness_lab.tables import TOTAL_LABEL, UTF8_REMEDY, HeaderNotFoundError, Table, parse_table
from harness_lab.tools.sql.column_types import build_typed_columns
from harness_lab.tools.sql.sources import make_unique, quote_identifier, quote_string, to_identifier
from harness_lab.workbooks import read_sheets

LARGE_FILE_BYTES = 16_000_000
HEAD_CHARS = 500_000
SAMPLE_ROW_COUNT = 20_000
_REQUEST = r'"[A-Z]+ \S+ HTTP/[\d.]+"'
LOG_FIELDS = {  # each becomes a column if at least half of the lines have it
    "timestamp": r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)",
    "level": r"(?i)\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b",
    "ip": r"\b(\d{1,3}(?:\.\d{1,3}){3})\b",
    "method": r'"([A-Z]+) \S+ HTTP/',
    "path": r'"[A-Z]+ (\S+) HTTP/',
    "status": rf"{_REQUEST} (\d{{3}})",
    "bytes": rf"{_REQUEST} \d{{3}} (\d+)",
}


def load_file(
    connection: DuckDBPyConnection, path: Path, file_format: str, name: str, scratch: Path
) -> dict[str, str]:
    """Create the table `name`, or one for each worksheet. Return each table's sample relation."""
    is_large = path.stat().st_size > LARGE_FILE_BYTES and file_format != "workbook"
    samples = {}
    for suffix, query, delimiter in _build_queries(connection, path, file_format, scratch):
        table = f"{name}_{to_identifier(suffix).strip('_')}" if suffix else name
        limit = f"LIMIT {SAMPLE_ROW_COUNT}" if is_large else ""
        connection.execute(f"CREATE OR REPLACE TEMP TABLE __raw AS FROM ({query}) {limit}")
        raw_names = [row[0] for row in connection.execute("DESCRIBE __raw").fetchall()]
        expressions = build_typed_columns(connection, "__raw", not is_large, delimiter)
        columns = ", ".join(
            f"{expression} AS {quote_identifier(column)}"
            for expression, column in zip(
                expressions, make_unique(map(to_identifier, raw_names)), strict=True
            )
        )
        samples[table] = quote_identifier(f"__sample_{table}" if is_large else table)
        connection.execute(f"CREATE TABLE {samples[table]} AS SELECT {columns} FROM __raw")
        connection.execute("DROP TABLE __raw")
        if is_large:
            view = quote_identifier(table)
            connection.execute(f"CREATE VIEW {view} AS SELECT {columns} FROM ({query})")
    return samples


def _build_queries(
    connection: DuckDBPyConnection, path: Path, file_format: str, scratch: Path
) -> Iterator[tuple[str, str, str]]:
    """Yield a name suffix, a query for the raw rows, and the cell delimiter of each table."""
    source = quote_string(glob.escape(str(path)))  # DuckDB expands wildcards
    if file_format == "parquet":
        yield "", _flatten(f"FROM read_parquet({source}, hive_partitioning = false)"), ","
    elif file_format == "workbook":
        tables = dict(_parse_sheets(path))
        for sheet, table in tables.items():
            yield sheet * (len(tables) > 1), _stage_table(table, scratch), ","
    elif file_format == "json" or (file_format == "lines" and _read_head(path).startswith('{"')):
        yield "", _build_json_query(connection, path, source, scratch), ","
    elif file_format == "lines":
        yield "", _build_lines_query(connection, source), ","
    elif path.stat().st_size <= LARGE_FILE_BYTES:
        table = parse_table(read_utf8(path, "it", UTF8_REMEDY), pad_short_rows=True)
        yield "", _stage_table(table, scratch), table.delimiter
    else:
        head = _read_head(path).rpartition("\n")[0]
        while head.count('"') % 2:  # it ends inside a quoted cell
            head = head.rpartition("\n")[0]
        table = parse_table(head, pad_short_rows=True)
        yield "", _build_csv_query(source, table, table.header.line - 1), table.delimiter


def _read_head(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(HEAD_CHARS)


def _parse_sheets(path: Path) -> Iterator[tuple[str, Table]]:
    for name, rows in read_sheets(path.read_bytes()).items():
        width = max(map(len, rows), default=0)
        csv.writer(text := io.StringIO()).writerows(row + [""] * (width - len(row)) for row in rows)
        try:
            yield name, parse_table(f"sep=,\n{text.getvalue()}", pad_short_rows=True)
        except HeaderNotFoundError:
            continue  # an empty sheet


def _stage_table(table: Table, scratch: Path) -> str:
    """Write `table` as a clean CSV file, without a final row of totals, and return its query."""
    rows = table.rows[:-1] if _has_total_row(table) else table.rows
    clean = replace(table, rows=rows, title_rows=[], delimiter=",")
    (path := scratch / "staged.csv").write_text(clean.format_csv(), encoding="utf-8", newline="")
    return _build_csv_query(quote_string(path), clean, 0)


def _has_total_row(table: Table) -> bool:
    """Return whether the last row is labelled as a total, and sums one of the columns."""
    if not any(TOTAL_LABEL.fullmatch(c.strip()) for row in table.rows[-1:] for c in row.cells):
        return False
    for column, mark in product(
        zip(*(row.cells for row in table.rows), strict=True), get_args(DecimalMark)
    ):
        *values, total = (parse_number(cell, mark) for cell in column)
        if total and isclose(sum(filter(None, values)), total):
            return True
    return False


def _build_csv_query(source: str, table: Table, skipped_line_count: int) -> str:
    names = make_unique(map(to_identifier, table.column_names))
    columns = ", ".join(f"{quote_string(name)}: 'VARCHAR'" for name in names)
    return (
        f"FROM read_csv({source}, auto_detect = false, header = true, skip = {skipped_line_count}, "
        f"delim = {quote_string(table.delimiter)}, quote = '\"', escape = '\"', "
        f"hive_partitioning = false, columns = {{{columns}}})"
    )


def _build_json_query(
    connection: DuckDBPyConnection, path: Path, source: str, scratch: Path
) -> str:
    sample_size = SAMPLE_ROW_COUNT
    if path.stat().st_size <= LARGE_FILE_BYTES:  # DuckDB rejects a byte order mark
        (staged := scratch / "staged.json").write_bytes(read_utf8(path, "it").encode())
        source, sample_size = quote_string(staged), -1
    # Dates stay text here: DuckDB would guess the order of day and month.
    query = (
        f"FROM read_json({source}, sample_size = {sample_size}, hive_partitioning = false, "
        "dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%dT%H:%M:%S')"
    )
    query = _flatten(query)
    columns = connection.execute(f"DESCRIBE {query}").fetchall()
    lists = [name for name, kind, *_ in columns if re.fullmatch(r"STRUCT.*\[\]", kind, re.DOTALL)]
    rows = f"FROM ({query})"
    if len(lists) == 1 and len(connection.execute(f"{query} LIMIT 2").fetchall()) == 1:
        return _flatten(f"SELECT r.* FROM (SELECT unnest({quote_identifier(lists[0])}) r {rows})")
    return query


def _flatten(query: str) -> str:
    """Return `query` with each field of a nested object as a column of its own."""
    return (
        f"SELECT unnest(__rows, recursive := true, keep_parent_names := true) FROM ({query}) __rows"
    )


def _build_lines_query(connection: DuckDBPyConnection, source: str) -> str:
    lines = (
        f"FROM read_csv({source}, auto_detect = false, header = false, delim = '\x1f\x1e', "
        "quote = '', escape = '', strict_mode = false, hive_partitioning = false, "
        "columns = {'line': 'VARCHAR'}) WHERE trim(line) <> ''"
    )
    fields = {
        name: f"nullif(regexp_extract(line, {quote_string(pattern)}, 1), '')"
        for name, pattern in LOG_FIELDS.items()
    }
    tests = ", ".join(f"2 * count({field}) >= count(*)" for field in fields.values())
    [is_common] = connection.execute(f"SELECT {tests} FROM ({lines} LIMIT 1000)").fetchall()
    columns = [
        f"{field} AS {quote_identifier(name)}"
        for (name, field), keep in zip(fields.items(), is_common, strict=True)
        if keep
    ]
    return f"SELECT {', '.join([*columns, 'line'])} {lines}"
